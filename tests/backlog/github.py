"""As much of GitHub as `gh` needs here. It is a proxy on loopback, to which `gh` sends what is for github.localhost."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HOST = "github.localhost"
PAGE_SIZE = 100
REPOSITORY = {
    "id": "R1",
    "name": "shop",
    "owner": {"login": "team"},
    "viewerPermission": "WRITE",
    "defaultBranchRef": {"name": "main"},
    "hasIssuesEnabled": True,
}


class GitHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.issues, self.pages_served, self.pull_request = [], 0, None
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def variables(self):
        proxy = f"http://127.0.0.1:{self.server_port}"
        return {
            **{"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy, "NO_PROXY": "127.0.0.1"},
            **{"GH_HOST": HOST, "GH_REPO": f"{HOST}/team/shop", "GH_TOKEN": "none", "GH_ENTERPRISE_TOKEN": "none"},
            **{"GH_NO_UPDATE_NOTIFIER": "1", "GH_TELEMETRY": "false"},
        }

    def add(self, title, body, label="night", state="OPEN"):
        number = len(self.issues) + 1
        url = f"http://{HOST}/team/shop/issues/{number}"
        self.issues.append({"number": number, "title": title, "body": body, "url": url, "state": state, "label": label})

    def answer(self, query, variables):
        name = re.search(r"(?:query|mutation)\s+(\w+)", query)[1]
        match name:
            case "IssueSearch":
                return {"repository": {"hasIssuesEnabled": True}, "search": self._page(variables)}
            case "IssueByNumber":
                issue = {"__typename": "Issue", "state": self.issues[variables["number"] - 1]["state"]}
                return {"repository": {"hasIssuesEnabled": True, "issue": issue}}
            case "PullRequestForBranch":
                nodes = [self._as_node()] if self.pull_request else []
                return {"repository": {"pullRequests": {"nodes": nodes}, "defaultBranchRef": {"name": "main"}}}
            case "PullRequestCreate":
                self.pull_request = variables["input"]
                return {"createPullRequest": {"pullRequest": {"id": "P1", "url": self._as_node()["url"]}}}
            case "PullRequestUpdate":
                self.pull_request["body"] = variables["input"]["body"]
                return {"updatePullRequest": {"__typename": "UpdatePullRequestPayload"}}
            case "RepositoryInfo":
                return {"repository": REPOSITORY}
            case "RepositoryNetwork":
                return {"viewer": {"login": "team"}, "repo_000": REPOSITORY}
        return {}

    def _page(self, variables):
        self.pages_served += 1
        label = re.search(r'label:"?([^" ]+)', variables["query"])[1]
        found = [each for each in reversed(self.issues) if (each["label"], each["state"]) == (label, "OPEN")]
        start = int(variables.get("after") or 0)
        end = start + min(variables["limit"], PAGE_SIZE)
        more = {"hasNextPage": end < len(found), "endCursor": str(end)}
        return {"issueCount": len(found), "nodes": found[start:end], "pageInfo": more}

    def _as_node(self):
        names = {key: self.pull_request[key] for key in ("baseRefName", "headRefName")}
        owner, _, names["headRefName"] = names["headRefName"].rpartition(":")
        names |= {"isCrossRepository": bool(owner), "headRepositoryOwner": {"login": owner or "team"}}
        return {"id": "P1", "number": 900, "url": f"http://{HOST}/team/shop/pull/900", "state": "OPEN", **names}


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        data = json.dumps({"data": self.server.answer(asked["query"], asked.get("variables") or {})}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)
