# yaml-language-server: $schema=../../schemas/scenarios.schema.json
schema_version: 1
scenarios:
  file.round.trip:
    summary: Write a file, read it back, list it, and remove it.
    exercise:
      action: file.write
      tool: files
      call: write_file
      with: {path: "${env:CANARY_FOLDER}/${tag}.txt", content: "Canary ${tag}"}
    verify:
      action: file.read
      tool: files
      call: read_text_file
      with: {path: "${env:CANARY_FOLDER}/${tag}.txt"}
      expect: {content: "Canary ${tag}"}
    find:
      action: file.list
      tool: files
      call: list_directory
      with: {path: "${env:CANARY_FOLDER}"}
      each: lines(content)             # the server lists a folder as lines of text
      where: "[FILE] ${tag}.txt"
    cleanup:                           # the server has no tool that deletes
      run: [rm, --, "${env:CANARY_FOLDER}/${tag}.txt"]
