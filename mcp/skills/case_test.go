package skills_test

import (
	"context"
	"testing"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

func TestSchemeAndTopFolderIgnoreCase(t *testing.T) {
	inBothEras(t, func(t *testing.T, v protocol.Version) {
		opts := &mcp.Options{Visible: func(_ context.Context, item mcp.Item) bool { return item.Name != "skill://Acme/pay/SKILL.md" }}
		srv, _ := install(t, opts, tree("Acme/pdf/SKILL.md", skillText("pdf"), "Acme/pay/SKILL.md", skillText("pay"), "Acme/pay/rates.md", "x"), nil)
		c := join(t, srv, v, nil)
		c.Read("SKILL://acme/pdf/SKILL.md").OK("About pdf")
		get(c, "ACME/pdf").OK("skill://Acme/pdf/SKILL.md")
		wantURIs(t, readDir(c, "acme"), "resources", "Acme/pdf")
		for _, uri := range []string{"skill://Acme/PDF/SKILL.md", "SKILL://acme/pay/SKILL.md", "skill://ACME/pay/rates.md"} {
			c.Read(uri).WantNotFound(v)
		}
		wantInvalidParams(t, get(c, "acme/pay"))
	})
}
