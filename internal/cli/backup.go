package cli

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"

	"github.com/spf13/cobra"

	"github.com/picket/picket"
	"github.com/picket/picket/internal/files"
)

func init() { register(groupServer, newBackup) }

type backupResult struct {
	File   string `json:"file"`
	Bytes  int64  `json:"bytes"`
	SHA256 string `json:"sha256"`
}

// Write counts the bytes.
func (r *backupResult) Write(data []byte) (int, error) {
	r.Bytes += int64(len(data))
	return len(data), nil
}

func newBackup(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "backup FILE", Short: "Copy the ledger while it serves", Args: positional,
		Long: `Copy the ledger while it serves. FILE appears whole or not at all, readable by you
alone, since it holds the ledger's keys; - is standard output.

Never back the witness up with it: the witness is what notices a restore.`,
	}
	force := cmd.Flags().Bool("force", false, "replace FILE if it exists")
	cmd.RunE = a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) error {
		result := backupResult{File: args[0]}
		if a.rawStdout = result.File == "-"; a.rawStdout {
			if isTerminal(a.stdout) {
				return usagef("a backup is not for a terminal; name a file, or redirect standard output")
			}
			return c.Backup(ctx, a.stdout)
		}
		if err := mayCreate(result.File, *force); err != nil {
			return err
		}
		digest := sha256.New()
		err := files.Replace(result.File, func(w io.Writer) error { return c.Backup(ctx, io.MultiWriter(w, digest, &result)) })
		if err != nil {
			return err
		}
		result.SHA256 = hex.EncodeToString(digest.Sum(nil))
		return a.emit(result, func(p *printer) { p.line("Wrote %s: %d bytes, SHA-256 %s", result.File, result.Bytes, result.SHA256) })
	})
	return cmd
}
