package mcpwrap

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/picket/picket/gate"
	"github.com/picket/picket/internal/gatetest"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/pickettest"
	"github.com/picket/picket/wire"
)

// end is one side of a conversation, which a test plays message by message.
type end struct {
	t *testing.T
	sdk.Connection
}

func (e end) send(format string, args ...any) {
	e.t.Helper()
	message, err := jsonrpc.DecodeMessage(fmt.Appendf(nil, `{"jsonrpc":"2.0",`+format+`}`, args...))
	testserver.Check(e.t, err)
	testserver.Check(e.t, e.Write(e.t.Context(), message))
}

func (e end) gets(phrases ...string) string {
	e.t.Helper()
	ctx, cancel := context.WithTimeout(e.t.Context(), testserver.Patience)
	defer cancel()
	message, err := e.Read(ctx)
	testserver.Check(e.t, err)
	text, err := jsonrpc.EncodeMessage(message)
	testserver.Check(e.t, err)
	testserver.Contains(e.t, string(text), phrases...)
	return string(text)
}

func (e end) call(id int, tool string) {
	e.t.Helper()
	e.send(`"id":%d,"method":"tools/call","params":{"name":%q,"arguments":{"path":"a.txt","content":"secret"}}`, id, tool)
}

type conversation struct {
	scope          string
	client, server end
	ended          chan error
}

func TestWrap(t *testing.T) {
	server, quiet := pickettest.Start(t, pickettest.FrozenClock()), slog.New(slog.DiscardHandler)
	target, count := gatetest.Add(t, server.Admin(), "files"), 0
	relay := func(t *testing.T, config Config) (scope string, toClient, toServer sdk.Transport, ended chan error) {
		count++
		config.Scope, config.Log = fmt.Sprint("files/", count), quiet
		config.Grant = gatetest.Grant(t, server.Worker("agent"), config.Scope)
		var err error
		config.Gate, err = gate.New(gate.Config{Client: server.Client(target.Token), Target: "files", Instance: config.Scope, Scope: config.Scope, Log: quiet})
		testserver.Check(t, err)
		toClient, client := sdk.NewInMemoryTransports()
		toServer, wrapped := sdk.NewInMemoryTransports()
		ended = make(chan error, 1)
		go func() { ended <- Run(t.Context(), config, client, wrapped) }()
		return config.Scope, toClient, toServer, ended
	}
	start := func(t *testing.T, config Config) conversation {
		scope, toClient, toServer, ended := relay(t, config)
		connect := func(transport sdk.Transport) end {
			connection, err := transport.Connect(t.Context())
			testserver.Check(t, err)
			return end{t, connection}
		}
		return conversation{scope, connect(toClient), connect(toServer), ended}
	}

	t.Run("the official client and server talk through it", func(t *testing.T) {
		scope, toClient, toServer, _ := relay(t, Config{})
		type note struct {
			Text string `json:"text"`
		}
		tools := sdk.NewServer(&sdk.Implementation{Name: "notes"}, nil)
		sdk.AddTool(tools, &sdk.Tool{Name: "write"}, func(_ context.Context, _ *sdk.CallToolRequest, in note) (*sdk.CallToolResult, note, error) {
			return nil, in, nil
		})
		go func() { _ = tools.Run(t.Context(), toServer) }()
		session, err := sdk.NewClient(&sdk.Implementation{Name: "model"}, nil).Connect(t.Context(), toClient, nil)
		testserver.Check(t, err)
		write := func() *sdk.CallToolResult {
			result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: "write", Arguments: note{"hello"}})
			testserver.Check(t, err)
			return result
		}
		testserver.Equal(t, "the result", write().StructuredContent, any(map[string]any{"text": "hello"}))
		target.HoldFull(t, scope)
		refused := write()
		var reason struct {
			Code, Next string
			Stop       bool
		}
		testserver.Check(t, json.Unmarshal([]byte(refused.Content[0].(*sdk.TextContent).Text), &reason))
		testserver.Equal(t, "the refusal", []any{refused.IsError, reason.Code, reason.Stop}, []any{true, "receiver_held", true})
		testserver.Contains(t, reason.Next, "STOP")
	})

	t.Run("all else passes through, also under a hold", func(t *testing.T) {
		c := start(t, Config{})
		target.HoldFull(t, c.scope)
		for _, step := range []struct {
			from, to end
			message  string
		}{
			{c.client, c.server, `"id":"a","method":"resources/read","params":{"uri":"x:<&>","n":9007199254740993}`},
			{c.server, c.client, `"id":"a","method":"sampling/createMessage","params":{}`},
			{c.client, c.server, `"id":"a","result":{"later":[1.50]}`},
			{c.server, c.client, `"method":"notifications/progress","params":{"progress":1}`},
			{c.server, c.client, `"id":"a","error":{"code":-32002,"message":"none","data":{"uri":"x"}}`},
			{c.client, c.server, `"method":"future/notice"`},
		} {
			step.from.send("%s", step.message)
			testserver.Equal(t, "the message", step.to.gets(), `{"jsonrpc":"2.0",`+step.message+`}`)
		}
	})

	t.Run("a response decides the outcome", func(t *testing.T) {
		for response, want := range map[string]string{
			`"result":{"content":[]}`: wire.Done, `"result":{"resultType":"input_required"}`: wire.Done,
			`"result":{"isError":true}`: wire.Failed, `"error":{"code":-32602,"message":"no"}`: wire.Failed,
			`"error":{"code":-32001,"message":"late"}`: wire.Unknown, `"result":{"task":{"taskId":"1"}}`: wire.Unknown, `"result":{"resultType":"task"}`: wire.Unknown,
		} {
			c := start(t, Config{Describe: []string{"path"}})
			c.client.call(1, "write")
			c.server.gets(`"content":"secret"`)
			testserver.Equal(t, "description", target.Await(t, c.scope, wire.Open).Description, `tools/call write path="a.txt"`)
			c.server.send(`"id":1,%s`, response)
			c.client.gets(response)
			target.Await(t, c.scope, want)
		}
	})

	for _, trust := range []bool{false, true} {
		t.Run(fmt.Sprint("read-only tools, where hints are trusted: ", trust), func(t *testing.T) {
			c := start(t, Config{ReadOnly: []string{"listed"}, TrustHints: trust})
			c.client.send(`"id":1,"method":"tools/list"`)
			c.server.gets()
			c.server.send(`"id":1,"result":{"tools":[{"name":"hinted","annotations":{"readOnlyHint":true}},{"name":"write"}]}`)
			c.client.gets()
			target.HoldFull(t, c.scope)
			c.client.call(2, "listed")
			c.server.gets("listed")
			if c.client.call(3, "hinted"); trust {
				c.server.gets("hinted")
				c.server.send(`"method":"notifications/tools/list_changed"`)
				c.client.gets("list_changed")
				c.client.call(4, "hinted")
			}
			c.client.gets("receiver_held")
			for _, params := range []string{`{"name":"write"}`, `{"name":"write","name":"listed"}`, `{"name":"write","Name":"listed"}`, `["listed"]`} {
				c.client.send(`"id":5,"method":"tools/call","params":%s`, params)
				c.client.gets("receiver_held")
			}
			c.client.send(`"method":"tools/call","params":{"name":"write"}`)
			c.client.send(`"id":6,"method":"ping"`)
			c.server.gets("ping")
		})
	}

	t.Run("a cancelled call is unknown until the server answers it", func(t *testing.T) {
		c := start(t, Config{})
		c.client.call(1, "write")
		c.server.gets()
		c.client.send(`"method":"notifications/cancelled","params":{"requestId":1}`)
		c.server.gets("cancelled")
		target.Await(t, c.scope, wire.Unknown)
		c.client.send(`"id":1,"method":"ping"`) // its response would pass for the call's
		c.client.gets("same id")
		target.HoldPartial(t, c.scope)
		c.server.send(`"id":1,"result":{}`)
		c.client.gets()
		target.HoldFull(t, c.scope)
	})

	t.Run("an error in answer to a cancellation does not say that the work has stopped", func(t *testing.T) {
		for _, response := range []string{`"error":{"code":0,"message":"Request cancelled"}`, `"result":{"isError":true}`} {
			c := start(t, Config{})
			c.client.call(1, "write")
			c.server.gets()
			c.client.send(`"method":"notifications/cancelled","params":{"requestId":1}`)
			c.server.gets("cancelled")
			c.server.send(`"id":1,%s`, response)
			c.client.gets(response)
			target.Await(t, c.scope, wire.Unknown)
			target.HoldPartial(t, c.scope)
		}
	})

	t.Run("a server that dies in a call leaves it unknown", func(t *testing.T) {
		c := start(t, Config{})
		c.client.call(1, "write")
		c.server.gets()
		testserver.Check(t, c.server.Close())
		c.client.gets(`"id":1`, "may have been applied")
		testserver.Fails(t, <-c.ended, "the MCP server ended")
		target.Await(t, c.scope, wire.Unknown)
	})

	t.Run("a result that is too large is named as the cause", func(t *testing.T) {
		c := start(t, Config{})
		c.client.call(1, "read")
		c.server.gets()
		id, err := jsonrpc.MakeID(1.0)
		testserver.Check(t, err)
		go func() { // the write fails when the wrapper stops reading
			_ = c.server.Write(t.Context(), &jsonrpc.Response{ID: id, Result: []byte(`"` + strings.Repeat("x", 17<<20) + `"`)})
		}()
		c.client.gets(`"id":1`, "could not be read", "maximum line length", "may have been applied")
		target.Await(t, c.scope, wire.Unknown)
	})

	t.Run("a client that goes away does not finish its call", func(t *testing.T) {
		for drain, want := range map[time.Duration]string{testserver.Patience: wire.Done, time.Millisecond: wire.Unknown} {
			c := start(t, Config{Drain: drain})
			c.client.call(1, "write")
			c.server.gets()
			testserver.Check(t, c.client.Close())
			if target.HoldPartial(t, c.scope); want == wire.Done {
				c.server.send(`"id":1,"result":{}`)
			}
			testserver.Check(t, <-c.ended)
			target.Await(t, c.scope, want)
		}
	})
}
