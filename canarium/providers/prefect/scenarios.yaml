schema_version: 1

# One moment, too far off for the scheduler to plan a run for it.
x-schedule: &schedule {rrule: "DTSTART:20990101T000000\nRRULE:FREQ=YEARLY;COUNT=1"}
x-deployment: &deployment
  description: Canary ${tag}
  schedules: [{active: true, schedule: *schedule}]
x-api: &api
  tool: prefect
  headers: {Prefect-Csrf-Client: "${client}", Prefect-Csrf-Token: "${csrf}"}

scenarios:
  task.round.trip:
    summary: Schedule two Prefect deployments, pause one and resume the other, list them, and delete them.
    login:
      tool: prefect
      get: /csrf-token
      query: {client: "canarium-${tag}"}
      status: [200, 404, 422]  # Only a server with CSRF protection gives a token, and the others ignore ours.
      capture: {client: "client || 'no-csrf-client'", csrf: "token || 'no-csrf-token'"}
    # With two, verify can see both changes. A pause and a resume of one would leave no trace.
    exercise:
      - <<: *api
        post: /flows/
        json: {name: "canary-${tag}"}
        capture: {flow: id}
        makes: flow
      - action: task.schedule
        <<: *api
        post: /deployments/
        json: {<<: *deployment, name: "paused-${tag}", flow_id: "${flow}", paused: false}
        expect: {paused: false}
        capture: {to_pause: id}
        makes: deployment
      - <<: *api
        post: /deployments/
        json: {<<: *deployment, name: "resumed-${tag}", flow_id: "${flow}", paused: true}
        expect: {paused: true}
        capture: {to_resume: id}
        makes: deployment
      - action: task.pause
        <<: *api
        post: /deployments/${to_pause}/pause_deployment
        makes: nothing
      - action: task.resume
        <<: *api
        post: /deployments/${to_resume}/resume_deployment
        makes: nothing
    verify:
      - <<: *api
        get: /deployments/${to_pause}
        expect: {<<: *deployment, name: "paused-${tag}", paused: true}
      - <<: *api
        get: /deployments/${to_resume}
        expect: {<<: *deployment, name: "resumed-${tag}", paused: false}
    items:
      flow:
        find:
          <<: *api
          post: /flows/filter
          json: {flows: {name: {any_: ["canary-${tag}"]}}}
          each: "@"
          where: {name: "canary-${tag}"}
          capture: {flow: id}
        cleanup:
          <<: *api
          delete: /flows/${flow}
      deployment:
        find:
          action: task.list
          <<: *api
          post: /deployments/filter
          json: {deployments: {name: {any_: ["paused-${tag}", "resumed-${tag}"]}}}
          each: "[].{id: id, words: split(name, '-')}"
          where: {words: ["${tag}"]}
          capture: {deployment: id}
        cleanup:
          action: task.cancel
          <<: *api
          delete: /deployments/${deployment}
