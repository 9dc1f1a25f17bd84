# yaml-language-server: $schema=../../schemas/scenarios.schema.json
#
# What an agent host can do, declared before anything proves it. Each scenario reports `not_established` until
# its `actions` give way to steps, or to a plugin. ../mcp-memory shows a family that has been implemented.
schema_version: 1
scenarios:
  task.round.trip:
    summary: Scheduled tasks.
    actions:
      - task.schedule
      - task.list
      - task.pause
      - task.resume
      - task.cancel

  todo.round.trip:
    summary: The agent's own to-do list.
    actions:
      - todo.list
      - todo.complete

  channel.outbound.round.trip:
    summary: Outbound messages, and their redelivery.
    actions:
      - message.outbound.queue
      - message.outbound.retry
      - message.source.health

  channel.ask.answer:
    summary: A question to the user, and its answer.
    actions:
      - user.question.ask

  skill.round.trip:
    summary: Finding a skill and asking to use it.
    actions:
      - skill.catalog.search
      - skill.access.request

  workspace.round.trip:
    summary: A workspace's life.
    actions:
      - workspace.group.register
      - lifecycle.worktree.sync
      - lifecycle.context.reset
      - lifecycle.task.finish

  deployment.round.trip:
    summary: Deploying the host's own changes.
    actions:
      - deployment.apply

  desktop.screenshot.round.trip:
    summary: Taking and reading a screenshot.
    actions:
      - desktop.screenshot.capture
      - desktop.screenshot.analyze

  desktop.computer.round.trip:
    summary: Driving a desktop.
    actions:
      - desktop.computer.capture
      - desktop.computer.app.list
      - desktop.computer.app.launch
      - desktop.computer.window.list
      - desktop.computer.click
      - desktop.computer.double.click
      - desktop.computer.right.click
      - desktop.computer.text.type
      - desktop.computer.key.send
      - desktop.computer.scroll
      - desktop.computer.element.value.set
      - desktop.computer.element.action.perform
      - desktop.computer.menu.list
      - desktop.computer.menu.click
      - desktop.computer.dialog.list
      - desktop.computer.dialog.click
      - desktop.computer.dialog.input
      - desktop.computer.dialog.file
      - desktop.computer.dialog.dismiss
      - desktop.computer.clipboard.get
      - desktop.computer.clipboard.set
      - desktop.computer.clipboard.clear
      - desktop.computer.clipboard.save
      - desktop.computer.clipboard.restore
      - desktop.computer.space.list
      - desktop.computer.space.switch
      - desktop.computer.space.window.move
      - desktop.computer.wait
      - desktop.computer.permissions.check

  google.profile.setup:
    summary: Signing a profile in to Google.
    actions:
      - integration.google.profile.setup

  slack.session.setup:
    summary: Signing in to Slack.
    actions:
      - integration.slack.session.setup

  slack.tokens.refresh:
    summary: Renewing Slack's tokens.
    actions:
      - integration.slack.tokens.refresh

  social.x.session.setup:
    summary: Signing in to X.
    actions:
      - social.x.session.setup

  social.x.round.trip:
    summary: Posting and reacting on X.
    actions:
      - social.x.post
      - social.x.like
      - social.x.reply
      - social.x.quote
      - social.x.repost

  notebook.round.trip:
    summary: Notebooks and their kernels.
    actions:
      - notebook.kernel.start
      - notebook.kernel.list
      - notebook.kernel.stop
      - notebook.cell.execute
      - notebook.markdown.add
      - notebook.file.save
      - notebook.file.read
      - notebook.file.list
