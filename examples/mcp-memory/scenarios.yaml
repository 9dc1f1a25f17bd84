# yaml-language-server: $schema=../../schemas/scenarios.schema.json
schema_version: 1
scenarios:
  memory.round.trip:
    summary: Save a memory, recall it from a newly started server, and forget it.
    exercise:
      action: memory.save
      tool: memory
      call: create_entities
      with:
        entities: [{name: "${tag}", entityType: canary, observations: ["Saved by Canarium"]}]
    verify:
      action: memory.recall
      tool: memory
      call: open_nodes
      with: {names: ["${tag}"]}
      expect:
        entities: [{name: "${tag}", entityType: canary, observations: ["Saved by Canarium"]}]
    find:
      action: memory.list
      tool: memory
      call: search_nodes
      with: {query: "${tag}"}
      each: entities
      where: {name: "${tag}"}
      capture: {name: name}
    cleanup:
      action: memory.forget
      tool: memory
      call: delete_entities
      with: {entityNames: ["${name}"]}
