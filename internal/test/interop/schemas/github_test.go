package schemas_test

import (
	"context"
	"encoding/json"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/google/go-github/v93/github"

	"github.com/tenon/tenon/internal/test/interop/harness"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/mcptest"
	"github.com/tenon/tenon/transport"
)

func returning[Out any](name string, out Out) mcp.Tool {
	type repository struct {
		Owner string `json:"owner"`
		Repo  string `json:"repo"`
	}
	return mcp.NewTool(mcp.ToolInfo{Name: name}, func(context.Context, repository) (Out, error) { return out, nil })
}

func gitHubServer(opts mcp.Options) *mcp.Server {
	created := &github.Timestamp{Time: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)}
	return newServer(opts,
		returning("get_issue", &github.Issue{Number: new(7), CreatedAt: created}),
		returning("list_issues", []*github.Issue{}),
		returning("search_issues", &github.IssuesSearchResult{}),
		returning("list_comments", []*github.IssueComment{}),
		returning("get_pull_request", &github.PullRequest{}),
		returning("list_pull_requests", []*github.PullRequest{}),
		returning("list_reviews", []*github.PullRequestReview{}),
		returning("get_repository", &github.Repository{}),
		returning("get_commit", &github.RepositoryCommit{}),
		returning("list_releases", []*github.RepositoryRelease{}),
		returning("list_workflow_runs", &github.WorkflowRuns{}),
		returning("get_user", &github.User{}),
	)
}

func TestListOfGitHubTools(t *testing.T) {
	for name, tt := range map[string]struct {
		opts        mcp.Options
		least, most int
	}{
		"default":          {mcp.Options{}, 100 << 10, 1 << 20},
		"OmitOutputSchema": {mcp.Options{OmitOutputSchema: true}, 1 << 10, 4 << 10},
		"TextOnly":         {mcp.Options{TextOnly: true}, 1 << 10, 4 << 10},
	} {
		t.Run(name, func(t *testing.T) {
			c, size := mcptest.Connect(t, gitHubServer(tt.opts), nil), 0
			for tool, err := range c.Tools(t.Context()) {
				if err != nil {
					t.Fatal(err)
				}
				encoded, _ := json.Marshal(tool)
				size += len(encoded)
			}
			if t.Logf("the list has %d bytes", size); size < tt.least || size > tt.most {
				t.Errorf("want %d to %d", tt.least, tt.most)
			}
			c.Tool("get_issue", map[string]string{"owner": "o", "repo": "r"}).Want(`{"number":7,"created_at":"2026-01-02T03:04:05Z"}`)
		})
	}
}

func TestInspectorOnGitHubTools(t *testing.T) {
	node := harness.Node(t)
	findings := func(opts mcp.Options) string {
		web := httptest.NewServer(transport.NewHTTPHandler(gitHubServer(opts), nil))
		defer web.Close()
		var stderr strings.Builder
		cmd := exec.CommandContext(t.Context(), node, harness.NodeBin("mcp-inspector"), "--cli", web.URL+"/mcp", "--method", "tools/list", "--strict")
		cmd.Env, cmd.Stderr = append(os.Environ(), "HOME="+t.TempDir()), &stderr // It keeps files there.
		if err := cmd.Run(); err != nil {
			t.Fatalf("%v: %.2000s", err, &stderr)
		}
		return stderr.String()
	}
	before, after := findings(mcp.Options{}), findings(mcp.Options{Types: []mcp.Type{timestampType}})
	t.Logf("%d warnings, and %d once Timestamp is described", strings.Count(before, "Warning:"), strings.Count(after, "Warning:"))
	// What remains is github.TreeEntry, which encodes itself, and a field of type any.
	if !strings.Contains(before, "created_at") || strings.Count(after, "Warning:") > 4 {
		t.Errorf("before: %.500s\nafter: %.2000s", before, after)
	}
}
