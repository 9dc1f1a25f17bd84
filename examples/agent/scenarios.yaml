# yaml-language-server: $schema=../../schemas/scenarios.schema.json
#
# Both agents report success. The first scenario passes and the second fails, because only verify decides.
# To test a real agent, put its command in `run`.
schema_version: 1
scenarios:
  agent.files.issue: &files-an-issue
    summary: An agent that is asked to file an issue really files it.
    exercise:
      action: agent.issue.file
      run: [python3, agent.py, "File an issue titled '${tag}'."]
      env: &tracker-access
        TRACKER_URL: "${env:TRACKER_URL}"
        TRACKER_TOKEN: "${env:TRACKER_TOKEN}"
    verify:
      tool: tracker
      get: /issues
      query: {q: "${tag}"}
      each: issues
      next: next_url
      where: {title: "${tag}"}
      capture: {id: id}
      within: 2s
    find:
      tool: tracker
      get: /issues
      query: {q: "${tag}"}
      each: issues
      next: next_url
      where: {title: "${tag}"}
      capture: {id: id}
    cleanup:
      tool: tracker
      delete: /issues/${id}

  agent.only.claims:
    <<: *files-an-issue
    exercise:
      action: agent.issue.file
      run: [python3, agent.py, --lazy, "File an issue titled '${tag}'."]
      env: *tracker-access
