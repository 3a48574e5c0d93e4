package overflow_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/overflow"
	"github.com/tenon/tenon/protocol"
)

// A planter writes records to a Store as a release has stored them for an anonymous client.
type planter struct {
	reader
	srv   *mcp.Server
	store mcp.Store
}

const plantedID = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

func newPlanter(t *testing.T) planter {
	store := mcp.NewMemoryStore()
	srv, _ := replicas(t, store, logTool())
	return planter{reader{visit(t, srv, modern).Join(modern, nil), budget}, srv, store}
}

func (p planter) put(id, value string) {
	key := "tenon:test:kept:" + strings.Repeat("0", 32) + "-" + id
	if ok, err := p.store.Swap(p.T.Context(), key, nil, []byte(value), time.Hour); !ok {
		p.T.Fatal(key, err)
	}
}

// keep stores a record under one key, and returns its URI.
func (p planter) keep(record string) string {
	id := fmt.Sprint(rand.Text(), "-", len(record))
	p.put(id, "1"+record)
	return "result://test/" + id
}

func TestStoredFormatWithoutAnIndex(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newPlanter(t)
		uri := c.keep(`{"format":1,"tool":"log","textBytes":10,"jsonStart":5,"jsonEnd":10}` + "\nsome\n[1,2]" + `{"n":3}`)
		c.wantKept(uri, "some\n[1,2]")
		c.wantKept(uri+".json", `{"n":3}`)
		wantSame(t, "a pointer", c.joined(query{URI: uri, Pointer: "/1"}), "2")

		text := "\ufeff" + likePython(encoded(tickets(2000))) + "\n" // It is larger than a part.
		uri = c.keep(fmt.Sprintf(`{"format":1,"tool":"log","textBytes":%d,"jsonStart":0,"jsonEnd":%[1]d}`, len(text)) + "\n" + text)
		c.wantKept(uri, text)
		wantSame(t, "a pattern", c.joined(query{URI: uri, Pattern: "number 1999"}), `/tickets/1999: {"id":1999,"title":"Ticket number 1999"}`+"\n")

		c.wantGone(c.keep("what another extension has kept"))
		c.wantGone(c.keep(`{"format":1,"tool":"removed","textBytes":1}` + "\nx")) // Its scopes are unknown.
		c.srv.AddTools(returning(mcp.ToolInfo{Name: "removed"}, ""))
		remove(t, c.srv, "removed")
		c.wantKept(c.keep(`{"format":1,"tool":"removed","textBytes":1}`+"\nx"), "x")
		c.wantGone(c.keep(`{"format":1,"tool":"log","callerTag":"another","textBytes":1}` + "\nx"))
		c.wantGone(c.keep(`{"format":2,"tool":"log","textBytes":1}` + "\nx"))
		c.wantGone(c.keep(`{"format":1,"tool":"log","textBytes":99}` + "\nx"))
		c.wantGone(c.keep(`{"format":1,"tool":"log","textBytes":1}`+"\nx") + ".json")
		c.wantGone("result://test/made-up")
	})
}

func TestStoredFormatInParts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newPlanter(t)
		text := strings.Repeat("語", 30_000) + "\n" + `{"a":1,"b":[2,3, 4],"c":"\t"}`
		const rows = "\x00\x00\x00\x00\x00\x00\x00\x00" + "\x00\x01\x5f\x91\x00\x01\x5f\xae" + "\x00\x00\x00\x00\x00\x00\x00\x07"
		const names = "\xe8\xb7\x00\x00" + "\x71\xbe\x00\x01" + "\x06\xb9\x00\x02"
		record := `{"format":1,"tool":"removed","textBytes":90030,"jsonStart":90001,"jsonEnd":90030,"tableBytes":36,` +
			`"toolRecord":{"Name":"removed","Tags":["ops"]},` +
			`"text":{"runs":[{"end":49152,"entries":16384},{"end":90030,"entries":13646}],"blocks":2,"jsonBlocks":1,"largest":2,` +
			`"large":[{"start":90001,"end":90030,"kind":"{","names":[24,36],"runs":[{"end":90007,"entries":1},` +
			`{"end":90020,"entries":1,"key":"b","large":{"start":90012,"end":90020,"kind":"[","runs":[{"end":90016,"entries":2},{"end":90019,"entries":1}]}},` +
			`{"end":90029,"entries":1,"key":"c","large":{"start":90025,"end":90029,"kind":"\"","runs":[{"end":90028,"entries":1,"bytes":1}]}}]}]},` +
			`"structured":{"runs":[{"end":7,"entries":7}],"blocks":1,"jsonBlocks":1,"largest":1,"rowsAt":16}}` + "\n" + text + `{"n":5}` + rows + names
		id := fmt.Sprint(plantedID, "-0", len(record))
		uri := "result://test/" + id
		c.put(id, "S"+record[:65536])
		c.Read(uri).WantNotFound(modern) // A part has expired.
		c.put(id+"-1", "S"+record[65536:])
		c.wantKept(uri, text)
		c.wantKept(uri+".json", `{"n":5}`)
		for pointer, want := range map[string]string{"/": `{"a":1,"b":[2,3,4],"c":"\t"}`, "/a": "1", "/b/2": "4", "/c": "\t", "/n": "5"} {
			wantSame(t, pointer, c.joined(query{URI: uri, Pointer: pointer}), want)
		}
		damaged := c.keep(`{"format":1,"tool":"log","textBytes":1,"text":{"runs":[{"end":999999999999,"entries":1}]}}` + "\nx")
		c.Call("read_result", encoded(query{URI: damaged})).WantToolError("damaged")
		c.Read(c.keep(`{"format":1,"tool":"removed","textBytes":1,"toolRecord":{"Name":"removed","Scopes":["logs"]}}`+"\nx")).Want(403, mcp.CodeForbidden, "logs")
	})
}

func TestGatewayReadsAnUpstreamThatServesNoPages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := mcp.NewServer("old", "1", nil)
		srv.AddResources(mcp.NewResource(mcp.ResourceInfo{URI: "result://old/{id}"}, func(_ context.Context, _ string, vars map[string]string) (string, error) {
			if vars["id"] != plantedID {
				return "", mcp.ErrNotFound
			}
			return encoded(tickets(500)), nil
		}))
		c := visit(t, install(t, front(t, srv, protocol.V20251125).Server(), overflow.Options{Budget: budget}), modern)
		c.wantKept("result://old/"+plantedID, encoded(tickets(500)))
		wire.WantText(t, c.joined(query{URI: "result://old/" + plantedID, Pattern: "number 499"}), "/tickets/499")
	})
}
