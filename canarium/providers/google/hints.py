"""What to tell the operator. docs/providers/google.md explains each of these."""

INVALID_GRANT = (
    "Google refused the refresh token or key. Sign in again; an OAuth app in Testing status loses its tokens "
    "after seven days, so publish it."
)
BAD_CREDENTIALS_FILE = (
    "`credentials_file` must be a readable JSON file that holds a service account's key, or an authorized "
    "user's client_id, client_secret and refresh_token."
)
API_DISABLED = "The API is switched off in the credentials' Google Cloud project. Enable it there."
NO_CALENDARS = (
    "The account lists no calendars. A service account does not list those that are shared with it: "
    "set `google_calendar_id` to the calendar's ID, and check that it is shared with the account."
)
NO_SUCH_CALENDAR = (
    "The account lists no calendar of that name or ID. Create it, or correct `google_calendar_id`."
)
AMBIGUOUS_CALENDAR = "Several calendars have that name. Set `google_calendar_id` to the calendar's ID."
READ_ONLY_CALENDAR = (
    "The account may not change events in that calendar. Share it with the right to make changes."
)
NOT_A_CALENDAR_SERVER = (
    "The MCP server lacks tools of @cocal/google-calendar-mcp. Check that `google_calendar_server` names that "
    "server, with its list, get, create and delete tools enabled."
)
NOT_A_DRIVE_SERVER = (
    "The MCP server is neither @modelcontextprotocol/server-gdrive nor @isaacphi/mcp-gdrive. "
    "Check `google_drive_server`."
)
NO_SUCH_FILE = (
    "Drive has no such file for this account. Check `google_drive_file_id` and that the file is shared with "
    "the account. The MCP servers cannot see shared drives."
)
NOT_FOUND_BY_SEARCH = (
    "The fixture can be read, but the search does not find it. Check that its name holds "
    "`google_drive_probe_query`, that it is not in the bin, and that few other files match."
)
EMPTY_FILE = "The fixture was read, but nothing came back. Check that the file holds some text."
NO_CONTENT = "That kind of Drive item has no content to read. Use a text file, a document or a spreadsheet."
WEB_PAGE = "The read returned a web page. Look for a proxy's login page; the fixture itself must not be HTML."
