# The calls and checks of examples/http/scenarios.yaml.
test_name: tracker round trip
strict: ["json:off"]
stages:
  - name: create
    request:
      method: POST
      url: "{tavern.env_vars.TRACKER_URL}/issues"
      headers: &headers {authorization: "Bearer {tavern.env_vars.TRACKER_TOKEN}"}
      json: {title: &tag cnr0123456789abcdef01234567}
    response:
      status_code: 201
      save: {json: {id: id}}
  - name: read
    request:
      url: "{tavern.env_vars.TRACKER_URL}/issues/{id}"
      headers: *headers
    response:
      json: {title: *tag}
  - name: find
    request: &find
      url: "{tavern.env_vars.TRACKER_URL}/issues"
      headers: *headers
      params: {q: *tag}
    response:
      json: {issues: [{title: *tag}]}
      save: {json: {found: "issues[0].id"}}
  - name: delete
    request:
      method: DELETE
      url: "{tavern.env_vars.TRACKER_URL}/issues/{found}"
      headers: *headers
    response:
      status_code: 204
  - name: absence
    request: *find
    response:
      strict: ["json:on"]
      json: {issues: [], next_url: null}
