"""From a resource to its recipe. This is where guesses are made, so it is where they are kept safe:

nothing is updated or deleted unless it is named by the tag itself, by an ID that a read has just shown to carry the
tag, or by a field that the description leaves no doubt about.
"""

import re
from contextlib import suppress
from dataclasses import replace

from canarium.drafting import fields, listings
from canarium.drafting.addressing import address, carried
from canarium.drafting.filling import Filler
from canarium.drafting.listings import Values
from canarium.drafting.operations import Input, Operation, Undraftable
from canarium.drafting.recipes import Recipe, Request
from canarium.drafting.schemas import Place, Schema
from canarium.drafting.sensitivity import sensitivity
from canarium.drafting.values import NAMES, TAG, holds_text, is_file, own_name, text_file
from canarium.drafting.words import noun, plain
from canarium.scenario_files.templates import variables

CHANGED = "Updated by Canarium"


def decide(recipe: Recipe, filler: Filler) -> Recipe:
    """Fill in the recipe, or raise `Undraftable`."""
    return _Decisions(recipe, filler).made()


class _Decisions:
    def __init__(self, recipe: Recipe, filler: Filler) -> None:
        self.recipe, self.resource, self.lessons = recipe, recipe.resource, recipe.lessons
        self.kind = recipe.resource.noun
        self.filler = filler
        self.entries: Place = ()
        self.free_form: Place = ()
        """The object that takes any field, if that is where the tag went."""

    def made(self) -> Recipe:
        recipe, resource = self.recipe, self.resource
        create = resource.create
        if create.body and create.body.is_unreadable:
            raise Undraftable("Its body is described in another file, or by a reference that leads nowhere.")
        if not re.search(r"json$|x-www-form-urlencoded|multipart/form-data", create.media_type):
            raise Undraftable("Its body is neither JSON nor a form.")
        if not (resource.listing or resource.read):
            raise Undraftable("Nothing lists what it makes, so a lost item could not be found again.")
        self._choose_item()
        values = self.filler.required(create, self._place_tag())
        recipe.create = Request(create, values | self.filler.precautions(values))
        recipe.delete, is_certain = self._addressed(resource.delete)
        recipe.read = read = self._read()
        if not (is_certain or (read and recipe.keys.get(read.operation) == recipe.keys[resource.delete])):
            raise Undraftable(
                "It is not clear which ID its delete takes, and no read could confirm one first."
            )
        self._list()
        with suppress(Undraftable):
            recipe.update = self._update()
        wanted = list(recipe.captures.values()) or [recipe.tag_at]
        recipe.create = replace(
            recipe.create, envelope=fields.envelope(self._reply(create), self.kind, *wanted)
        )
        recipe.sensitivity = sensitivity(
            resource, (str(step) for place in values for step in place[1:] if place[0] != "path")
        )
        return recipe

    def _reply(self, operation: Operation) -> Schema | None:
        return self.lessons.replies.get(operation, operation.reply)

    def _choose_item(self) -> None:
        """Where the list's entries are, and what one looks like."""
        listing, read = self.resource.listing, self.resource.read
        item = None
        if listing:
            reply = self._reply(listing)
            found = listings.entries_in(reply, self.kind)
            if found is None and reply and reply.properties and not read and not self.lessons.entries:
                raise Undraftable(
                    f"{listing} does not answer with a list, so a lost item could not be found again."
                )
            self.entries = found or ()
            # Some MCP servers send a list of one as a lone object.
            each = (
                "to_array(@)" if listing.method == "call" and not found else listings.expression(self.entries)
            )
            if reply and reply.type == "string":
                each, item = f"regex(@, '({TAG})')", reply
            self.recipe.each = self.lessons.entries or (
                each if listing.lens == "@" else f"{listing.lens} | {each}"
            )
            for source in (reply, listing.reply):
                if (whole := source and source.at((*self.entries, 0))) and whole.type:
                    item = item or whole
        if read and (item is None or self.resource.is_named_by_path):
            item = fields.item_in(self._reply(read), self.kind) or item
        self.recipe.item = self.lessons.item or item or Schema.of({})

    def _place_tag(self) -> Values:
        recipe, create = self.recipe, self.resource.create
        values: Values = {}
        if self.resource.is_named_by_path:
            name = [p for p in create.parameters if p.place[0] == "path"][-1]
            has_content = create.body and (
                create.body.is_open or any("enum" not in f.schema.keys for f in create.fields())
            )
            if not (holds_text(name) and has_content) or self.filler.refers_elsewhere(name):
                raise Undraftable("It links or sets something that exists, so nothing could carry the tag.")
            # A service may respell a name, as in capitals, but it leaves a description alone.
            homes = [f for f in fields.second_text(create, self.kind) if f.name == "description"]
            homes += [name, *(Input(("path", n), name.schema, True) for n in ("name", "key", "id"))]
            values = {name.place: TAG} | {f.place: TAG for f in create.fields() if f.name == "name"}
            recipe.name = name.name
        else:
            homes = [f for f in fields.tag_homes(create, self.kind) if not self.filler.refers_elsewhere(f)]
        if not homes:
            raise Undraftable("It has no text field that could carry the tag.")
        for home in homes:
            shown = () if recipe.item.type == "string" else fields.echo_of(home, recipe.item, self.kind)
            if (shown := self.lessons.tag_at if self.lessons.tag_at is not None else shown) is not None:
                recipe.tag_at, recipe.mark = shown, f"{TAG}.txt" if is_file(home) else TAG
                if not recipe.name and own_name(home.name, self.kind) in (*NAMES, "id"):
                    recipe.name = home.name
                self.free_form = () if home.schema.type else home.place[:-1]
                sent = text_file(recipe.mark) if is_file(home) else TAG
                return values | ({} if home.place[0] == "path" else {home.place: sent})
        raise Undraftable("No field that could carry the tag comes back when it is read.")

    def _addressed(self, operation: Operation) -> tuple[Request, bool]:
        values, is_certain = address(self.recipe, operation)
        for wanted in operation.inputs:
            # Such as the version that a delete must quote.
            shown = self.recipe.item.properties.get(wanted.name)
            if wanted.is_required and wanted.place not in values and shown and fields.is_plain(shown):
                values[wanted.place] = self.recipe.handle((wanted.name,))
        return Request(operation, self.filler.required(operation, values, makes=False)), is_certain

    def _read(self) -> Request | None:
        read, tag_at = self.resource.read, self.recipe.tag_at
        if not (read and tag_at) or "read" in self.lessons.dropped:
            return None
        with suppress(Undraftable):
            if (at := fields.envelope(self._reply(read), self.kind, tag_at)) is not None:
                return replace(self._addressed(read)[0], envelope=at)
        return None

    def _list(self) -> None:
        recipe, listing, dropped = self.recipe, self.resource.listing, self.lessons.dropped
        read = recipe.read
        by_name = (
            read
            and read.operation.method != "call"
            and not recipe.captures.keys() & variables([*read.values.values()])
        )
        if by_name and (self.resource.is_named_by_path or not listing):
            return
        if not listing:
            raise Undraftable("Nothing lists what it makes, so a lost item could not be found again.")
        values, reply = carried(recipe, listing), self._reply(listing)
        # A list that can be asked for one container's items may show none otherwise.
        made = {
            place[-1]: value
            for place, value in recipe.create.values.items()
            if "${" in str(value) and value != TAG
        }
        values |= {
            i.place: made[i.name]
            for i in listing.inputs
            if i.name in made and "id" in noun(i.name) and i.schema.type != "array"
        }
        pages, recipe.next = (
            ({}, None) if "paging" in dropped else listings.paging(listing, reply, self.entries)
        )
        if self.lessons.next_header and "paging" not in dropped:
            pages, recipe.next = {}, {"header": self.lessons.next_header}
        narrowed: Values = {}
        if recipe.tag_at and recipe.mark == TAG and "filter" not in dropped:
            narrowed = listings.exact_filter(listing, self.kind, str(recipe.tag_at[-1]))
        # A search may trail the writes or have a language of its own, so pages come first.
        search = listings.search_of(listing)
        if search and (search.is_required or not (narrowed or pages or recipe.next or "filter" in dropped)):
            narrowed[search.place] = TAG
        if reply and reply.type == "string":
            # A sentence that repeats what it was asked would count as the item.
            if search and search.is_required:
                raise Undraftable(
                    f"{listing} answers in text, which may only repeat the tag that it was asked for."
                )
            narrowed = {}
        recipe.is_narrowed = bool(narrowed)
        recipe.listing = Request(
            listing, self.filler.required(listing, values | narrowed, makes=False) | pages
        )

    def _update(self) -> Request | None:
        recipe, update = self.recipe, self.resource.update
        if not update or "update" in self.lessons.dropped or (update.media_type.endswith("json-patch+json")):
            return None
        values = address(recipe, update)[0]
        if recipe.keys.get(update) not in (None, recipe.tag_at, recipe.keys.get(self.resource.delete)):
            return None
        for text in fields.second_text(update, self.kind, recipe.tag_at, self.free_form):
            if (shown := fields.echo_of(text, recipe.item, self.kind)) and shown != recipe.tag_at:
                recipe.changed_at = shown
                if update.method == "put":  # It replaces the whole, so what was made is sent again.
                    made = {p: v for p, v in recipe.create.values.items() if p[0] == "body"}
                    values |= {
                        p: v
                        for p, v in made.items()
                        if update.body and (update.body.at(p[1:]) or text.schema.type == "")
                    }
                values |= {p.place: text.name for p in update.parameters if plain(p.name) == "updatemask"}
                return Request(
                    update,
                    self.filler.required(update, values | {text.place: CHANGED}, makes=False, asks=False),
                )
        return None
