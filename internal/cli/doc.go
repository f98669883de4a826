package cli

import (
	"bytes"
	"context"
	"net/http"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/picket/picket"
	"github.com/picket/picket/internal/terminal"
	"github.com/picket/picket/wire"
)

func init() {
	register(groupWork, func(a *app) *cobra.Command {
		return group("doc", "Read and write the built-in documents",
			newDocGet(a),
			newDocWrite(a, http.MethodPut, "put PATH [FILE]", "Replace a document with a file or standard input"),
			newDocWrite(a, http.MethodPatch, "patch PATH [FILE]", "Apply a JSON Patch (an array) or a merge patch (an object)"),
			newDocWrite(a, http.MethodDelete, "delete PATH", "Delete a document"),
			newDocList(a), newDocHistory(a), newDocReceipt(a))
	})
}

func newDocGet(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "get PATH", Short: "Print a document; with --json, inside an object with its revision", Args: positional,
		ValidArgsFunction: a.complete(documentNames),
	}
	revision := cmd.Flags().Int64("revision", 0, "an earlier revision (default the latest)")
	cmd.RunE = a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) error {
		doc, err := c.Document(ctx, args[0], *revision)
		if err != nil {
			return err
		}
		return a.emit(doc, func(p *printer) {
			if isTerminal(p.w) {
				p.script(string(terminal.JSON(doc.Body)))
			} else {
				p.raw(string(doc.Body))
			}
		})
	})
	return cmd
}

func newDocWrite(a *app, method, use, short string) *cobra.Command {
	w := wire.Write{Method: method}
	var merge, create bool
	cmd := &cobra.Command{Use: use, Short: short, Args: positional, ValidArgsFunction: a.complete(documentNames)}
	flags := cmd.Flags()
	grant := grantFlag(cmd)
	numberFlag(flags, &w.FencingToken, "fencing-token", "another lock service's `TOKEN`, where the policy's rule is highest")
	cmd.MarkFlagsMutuallyExclusive("grant", "fencing-token")
	flags.StringVar(&w.Key, "key", "", "names the write, so that repeating it applies nothing twice (default a random `KEY`)")
	flags.StringVar(&w.IfMatch, "if-match", "", "only if the document is at this `REVISION`")
	switch method {
	case http.MethodPut:
		flags.BoolVar(&create, "if-absent", false, "only if the document does not exist")
	case http.MethodPatch:
		flags.BoolVar(&merge, "merge", false, "take even an array for a merge patch")
	}
	cmd.RunE = a.call(asWorker, func(ctx context.Context, c *picket.Client, args []string) error {
		w.Path, w.IfMatch = args[0], entityTag(w.IfMatch)
		if w.FencingToken == nil {
			w.Grant = grant()
		}
		if create {
			w.IfNoneMatch = "*"
		}
		if method != http.MethodDelete {
			body, err := a.readText(ctx, optional(args, 1), wire.MaxDocumentBytes)
			if err != nil {
				return err
			}
			w.Body, w.ContentType = string(body), contentType(method, body, merge)
		}
		return a.write(ctx, c, w)
	})
	return cmd
}

func (a *app) write(ctx context.Context, c *picket.Client, w wire.Write) error {
	written, err := c.Write(ctx, w)
	if err != nil {
		return err
	}
	return a.emit(written, func(p *printer) { p.line("%s: %s, revision %d", written.Status, written.Path, written.Revision) })
}

// contentType is shared with approve, so that an approved file matches when it is sent.
func contentType(method string, body []byte, merge bool) string {
	switch {
	case method == http.MethodPut:
		return wire.JSON
	case method != http.MethodPatch:
		return ""
	case !merge && bytes.HasPrefix(bytes.TrimSpace(body), []byte("[")):
		return wire.JSONPatch
	default:
		return wire.MergePatch
	}
}

// entityTag puts a bare revision in the quotes that a shell would strip.
func entityTag(text string) string {
	if text != "" && strings.Trim(text, "0123456789") == "" {
		return strconv.Quote(text)
	}
	return text
}

func newDocList(a *app) *cobra.Command {
	var query wire.ListQuery
	cmd := &cobra.Command{Use: "list [SCOPE]", Short: "List the documents", Args: positional, ValidArgsFunction: a.complete(documentNames)}
	listFlags(cmd, &query)
	cmd.RunE = a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) error {
		query.Scope = optional(args, 0)
		page, err := c.Documents(ctx, query)
		if err != nil {
			return err
		}
		return a.emit(page, func(p *printer) {
			list(p, page.Documents, "No documents.", "PATH REVISION TIME EXECUTOR EPOCH", func(r wire.Revision) row {
				return row{r.Path, r.Revision, r.Time, r.Executor, unlessZero(r.Epoch)}
			})
			p.more(page.Next)
		})
	})
	return cmd
}

func newDocHistory(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "history PATH", Short: "List a document's revisions, newest first", Args: positional, ValidArgsFunction: a.complete(documentNames)}
	before := cmd.Flags().Int64("before", 0, "only those before this `REVISION`")
	limit := cmd.Flags().Int("limit", wire.DefaultPage, "the size of a page, up to 1000")
	cmd.RunE = a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) error {
		page, err := c.Revisions(ctx, args[0], *before, *limit)
		if err != nil {
			return err
		}
		return a.emit(page, func(p *printer) {
			list(p, page.Revisions, "No revisions.", "REVISION TIME EXECUTOR EPOCH FENCING-TOKEN EVENT DELETED", func(r wire.Revision) row {
				return row{r.Revision, r.Time, r.Executor, unlessZero(r.Epoch), unlessZero(r.FencingToken), r.Seq, unlessZero(r.Deleted)}
			})
			if page.Next != 0 {
				p.line("There is more: add --before %d", page.Next)
			}
		})
	})
	return cmd
}

func newDocReceipt(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "receipt PATH KEY", Short: "Find out whether a write was applied; needs no grant", Args: positional, ValidArgsFunction: a.complete(documentNames)}
	target := cmd.Flags().String("target", "", "look in the target with this `NAME`, where PATH is the grant's scope")
	_ = cmd.RegisterFlagCompletionFunc("target", a.completeAny(targetNames))
	cmd.RunE = a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) error {
		r, err := c.Receipt(ctx, *target, args[0], args[1])
		if err != nil {
			return err
		}
		return a.emit(r, func(p *printer) {
			p.fields("Applied", r.Time, "Path", r.Path, "Key", r.Key, "Target", r.Target, "Revision", unlessZero(r.Revision),
				"Executor", r.Executor, "Epoch", unlessZero(r.Epoch), "Action", r.Action)
		})
	})
	return cmd
}
