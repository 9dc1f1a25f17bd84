"""Every GraphQL document that is sent to Linear. Values travel only as variables."""

from enum import StrEnum

_PAGE = "pageInfo { hasNextPage endCursor }"
_STATE = "id name type position"
_ISSUE = (
    "id identifier title description trashed archivedAt "
    f"state {{ {_STATE} }} team {{ id key name }} project {{ id name }}"
)


class Operation(StrEnum):
    VIEWER = "query Viewer { viewer { admin } organization { id } }"
    TEAMS = f"""query Teams($archived: Boolean, $after: String) {{
        teams(first: 100, after: $after, includeArchived: $archived) {{ nodes {{ id key name }} {_PAGE} }}
    }}"""
    ALL_TEAMS = f"""query AllTeams($after: String) {{
        administrableTeams(first: 100, after: $after, includeArchived: true) {{ nodes {{ id name }} {_PAGE} }}
    }}"""
    PROJECTS = f"""query Projects($team: String!, $after: String) {{
        team(id: $team) {{ projects(first: 100, after: $after) {{ nodes {{ id name }} {_PAGE} }} }}
    }}"""
    STATES = f"""query States($team: String!, $after: String) {{
        team(id: $team) {{ states(first: 100, after: $after) {{ nodes {{ {_STATE} }} {_PAGE} }} }}
    }}"""
    ISSUES = f"""query Issues($filter: IssueFilter!, $archived: Boolean!, $after: String) {{
        issues(first: 50, after: $after, filter: $filter, includeArchived: $archived) {{
            nodes {{ {_ISSUE} }} {_PAGE}
        }}
    }}"""
    ISSUE = f"query Issue($id: String!) {{ issue(id: $id) {{ {_ISSUE} }} }}"
    CREATE = f"""mutation Create($input: IssueCreateInput!) {{
        issueCreate(input: $input) {{ success issue {{ {_ISSUE} }} }}
    }}"""
    MOVE = f"""mutation Move($id: String!, $state: String!) {{
        issueUpdate(id: $id, input: {{stateId: $state}}) {{ success issue {{ {_ISSUE} }} }}
    }}"""
    TRASH = "mutation Trash($id: String!) { issueDelete(id: $id) { success } }"
    DELETE = "mutation Delete($id: String!) { issueDelete(id: $id, permanentlyDelete: true) { success } }"
