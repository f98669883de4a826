package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/picket/picket"
	"github.com/picket/picket/internal/backends"
	"github.com/picket/picket/internal/daemon"
	"github.com/picket/picket/internal/evidence"
	"github.com/picket/picket/internal/files"
	"github.com/picket/picket/wire"
)

func init() { register(groupOperate, newEvidence) }

// maxNoteBytes bounds a file that holds a public key or a checkpoint.
const maxNoteBytes = 16 << 10

func newEvidence(a *app) *cobra.Command {
	return group("evidence", "Export the evidence log, and verify an export offline",
		newEvidenceExport(a), newEvidenceVerify(a), newEvidenceKey(a), newEvidenceCheckpoint(a))
}

func newEvidenceKey(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "key", Short: "Print the public key that verifies this installation's evidence", Args: positional,
		Long: "Print the public key. Keep it where the server's machine cannot change it.",
		RunE: a.call(asOperator, func(ctx context.Context, c *picket.Client, _ []string) error {
			status, err := c.Status(ctx)
			if err != nil {
				return err
			}
			return a.emit(map[string]string{"public_key": status.PublicKey}, func(p *printer) { p.line("%s", status.PublicKey) })
		}),
	}
}

func newEvidenceCheckpoint(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "checkpoint", Short: "Print the signed checkpoint that the witness has", Args: positional,
		Long: "Print the witness's checkpoint, without asking the server. Every later export must contain it.",
	}
	store := storeFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		checkpoint, err := witnessCheckpoint(cmd.Context(), store())
		if err != nil {
			return err
		}
		return a.emit(map[string]string{"checkpoint": checkpoint}, func(p *printer) { p.script(checkpoint) })
	}
	return cmd
}

func witnessCheckpoint(ctx context.Context, store daemon.Store) (string, error) {
	w, err := store.OpenWitness()
	if err != nil {
		return "", err
	}
	defer w.Close()
	record, err := w.Load(ctx)
	if err == nil && record.Checkpoint == "" {
		err = errors.New("the witness's record has no checkpoint")
	}
	return record.Checkpoint, err
}

func newEvidenceExport(a *app) *cobra.Command {
	var query wire.EventQuery
	cmd := &cobra.Command{
		Use: "export [FILE]", Short: "Write the evidence as JSON Lines, with proofs", Args: positional,
		Long: `Write the evidence to FILE, or to standard output. It is checked on the way, against
the key that the server names: an export that fails is kept, and the exit code is 1.`,
		Example: "  picket evidence export evidence.jsonl\n  picket evidence export --scope drafts/17 --since 24h",
	}
	a.eventFilterFlags(cmd, &query)
	force := cmd.Flags().Bool("force", false, "replace FILE if it exists")
	cmd.RunE = a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) error {
		var got exported
		download := func(w io.Writer) (err error) {
			got, err = export(ctx, c, query, w)
			return err
		}
		file := optional(args, 0)
		var err error
		if a.rawStdout = file == "" || file == "-"; a.rawStdout {
			err = a.toStdout(download)
		} else if err = mayCreate(file, *force); err == nil {
			err = files.Replace(file, download)
		}
		if err == nil && got.failure != nil {
			err = fmt.Errorf("the export was written, and does not verify: %w", got.failure)
		}
		if err != nil || a.rawStdout {
			return err
		}
		got.File = file
		return a.emit(got, func(p *printer) {
			p.line("Wrote %s: %s of %d.", file, plural(got.Events, "event"), got.Size)
			if !got.Complete {
				p.line("It is filtered, so it cannot show that no event was left out. Verify it with --filtered.")
			}
		})
	})
	return cmd
}

type exported struct {
	File string `json:"file"`
	evidence.Report
	failure error
}

// export copies all that the server sends to w, also beyond the first fault in it.
func export(ctx context.Context, c *picket.Client, query wire.EventQuery, w io.Writer) (got exported, _ error) {
	status, err := c.Status(ctx)
	if err != nil {
		return got, err
	}
	from, to := io.Pipe()
	verified := make(chan struct{})
	go func() {
		defer close(verified)
		got.Report, got.failure = evidence.Verify(from, evidence.Options{PublicKey: status.PublicKey, Filtered: true})
		_, _ = io.Copy(io.Discard, from)
	}()
	err = c.Evidence(ctx, io.MultiWriter(w, to), query)
	_ = to.Close()
	<-verified
	return got, err
}

// toStdout passes exact bytes, except to a terminal, which would act on some of them.
func (a *app) toStdout(write func(io.Writer) error) error {
	if isTerminal(a.stdout) {
		return usagef("an export is not for a terminal; name a file or use a pipe, or read the log with: picket events")
	}
	return write(a.stdout)
}

type verifyOptions struct {
	key, witness, checkpoint string
	filtered, askServer      bool
}

func newEvidenceVerify(a *app) *cobra.Command {
	var o verifyOptions
	cmd := &cobra.Command{
		Use: "verify FILE", Short: "Check an export offline, and name the first fault", Args: positional,
		Long: `Check an export against a public key, without a server; - is standard input.
The exit code is 1 if an event was edited, dropped or reordered, or the tail cut off.

Only a witness's checkpoint shows a log that was rolled back or signed again. An export
fails against a checkpoint newer than itself, as a running server's witness soon is. With
--ask-server it passes if the server proves that the log has only grown since. To do
without a server, save the checkpoint first, with "picket evidence checkpoint", and then export.`,
		Example: "  picket evidence verify evidence.jsonl --public-key picket.pub --checkpoint checkpoint.txt\n" +
			"  picket evidence verify evidence.jsonl --public-key picket.pub --witness picket-data.witness --ask-server",
	}
	flags := cmd.Flags()
	flags.StringVar(&o.key, "public-key", "", "the `KEY` that picket evidence key printed, or a file that holds it (required)")
	flags.StringVar(&o.witness, "witness", "", "compare with what the witness at this `FILE` or URL has now")
	flags.StringVar(&o.checkpoint, "checkpoint", "", "compare with the checkpoint saved in `FILE`")
	flags.BoolVar(&o.filtered, "filtered", false, "accept a filtered export, which cannot show that it is complete")
	flags.BoolVar(&o.askServer, "ask-server", false, "if the log has grown since the export, ask the server for a proof of that, and check it")
	_ = cmd.MarkFlagRequired("public-key")
	cmd.MarkFlagsMutuallyExclusive("witness", "checkpoint")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if args[0] == "-" && (o.key == "-" || o.checkpoint == "-") {
			return usagef("only one input can be standard input")
		}
		if o.askServer && o.witness == "" && o.checkpoint == "" {
			return usagef("--ask-server needs --witness or --checkpoint: the proof leads from the export to that checkpoint")
		}
		options, err := a.loadVerifyOptions(cmd.Context(), o)
		if err != nil {
			return err
		}
		return a.verify(cmd.Context(), args[0], options)
	}
	return cmd
}

func (a *app) loadVerifyOptions(ctx context.Context, o verifyOptions) (options evidence.Options, err error) {
	options = evidence.Options{PublicKey: strings.TrimSpace(o.key), Filtered: o.filtered}
	if _, statErr := os.Stat(o.key); statErr == nil || !strings.Contains(o.key, "+") {
		text, err := a.readText(ctx, o.key, maxNoteBytes)
		if err != nil {
			return options, fmt.Errorf("--public-key: %w", err)
		}
		options.PublicKey = strings.TrimSpace(string(text))
	}
	if o.askServer {
		options.Prove = func(from, to int64) ([]string, error) { return a.askForProof(ctx, from, to) }
	}
	if o.checkpoint != "" {
		text, err := a.readText(ctx, o.checkpoint, maxNoteBytes)
		if err != nil {
			return options, fmt.Errorf("--checkpoint: %w", err)
		}
		options.Witness = strings.TrimSpace(string(text)) + "\n" // never empty, which would skip the comparison
	} else if o.witness != "" {
		options.Witness, err = witnessCheckpoint(ctx, daemon.Store{Witness: o.witness, Backends: backends.All()})
	}
	return options, err
}

func (a *app) askForProof(ctx context.Context, from, to int64) ([]string, error) {
	c, err := a.client(asOperator)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	reply, err := c.Consistency(ctx, wire.ConsistencyQuery{From: from, To: to})
	return reply.Proof, err
}

// verdict has either a report or a failure.
type verdict struct {
	Verified bool `json:"verified"`
	*evidence.Report
	*evidence.Failure
}

func (a *app) verify(ctx context.Context, file string, options evidence.Options) error {
	source := a.stdin
	if file != "-" {
		f, err := os.Open(file)
		if err != nil {
			return err
		}
		defer f.Close()
		source = f
	}
	// The pipe lets an interrupt end a long or blocked read.
	from, to := io.Pipe()
	defer from.Close()
	defer context.AfterFunc(ctx, func() { to.CloseWithError(ctx.Err()) })()
	go func() {
		_, err := io.Copy(to, source)
		to.CloseWithError(err)
	}()
	report, err := evidence.Verify(from, options)
	if failure, ok := errors.AsType[*evidence.Failure](err); ok {
		return withExit(exitError, a.emit(verdict{Failure: failure}, func(p *printer) {
			p.line("NOT VERIFIED: %s\n%s", string(failure.Fault), failure.Error())
			if failure.Fault == evidence.Filtered {
				p.line("If you expected a filtered export, add --filtered.")
			}
			if failure.Fault == evidence.CutOff && failure.Line == 0 && options.Prove == nil {
				p.line("If the log has only grown, --ask-server can show that. Or take the checkpoint first, then export.")
			}
		}))
	}
	if err != nil {
		return err
	}
	return a.emit(verdict{Verified: true, Report: &report}, func(p *printer) { printVerified(p, report, options.Witness != "") })
}

func printVerified(p *printer, r evidence.Report, witnessed bool) {
	if f := r.Filter; f != nil {
		p.line("Verified: %s, each in the signed log of %d.", plural(r.Events, "event"), r.Size)
		p.line("The export is filtered, so it cannot show that no event was left out.")
		p.fields("Scope", join(f.Scopes), "Actor", f.Actor, "Kind", f.Kind, "Since", f.Since, "Until", f.Until,
			"After", unlessZero(f.After), "Before", unlessZero(f.Before))
	} else {
		p.line("Verified: events %d to %d are complete, in order and as they were signed.", r.PrunedThrough+1, r.Size)
	}
	if r.PrunedThrough > 0 {
		p.line("Events 1 to %d were pruned, as the log itself records.", r.PrunedThrough)
	}
	switch {
	case !witnessed:
		p.line("No witness was compared, so a log that was rolled back or signed again would pass too.")
	case r.Later > 0:
		p.line("The witness saw this log, and %s, which the export lacks.", plural(r.Later, "later event"))
	case r.WitnessedThrough < r.Size:
		p.line("The witness saw the same log up to event %d. Later events rest on the signature alone.", r.WitnessedThrough)
	default:
		p.line("The witness saw exactly this log.")
	}
}
