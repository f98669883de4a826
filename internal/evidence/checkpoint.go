package evidence

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

// A checkpoint is a signed note (see package note) with four lines of text:
//
//	picket/LEDGER   the key's name
//	1207            the number of events
//	6Vq…Ps=         the root hash, in base64
//	format 1
const checkpointFormat = "format 1"

// maxEvents keeps a seq exact in JSON, and hash indexes far from overflow.
const maxEvents = 1<<53 - 1

// NewKey makes an Ed25519 key pair named after a ledger. signerKey is a secret.
func NewKey(ledgerID string) (signerKey, publicKey string, err error) {
	signerKey, publicKey, err = note.GenerateKey(rand.Reader, "picket/"+ledgerID)
	if err == nil {
		_, err = note.NewVerifier(publicKey)
	}
	if err != nil {
		return "", "", fmt.Errorf("making the evidence key for ledger %q: %w", ledgerID, err)
	}
	return signerKey, publicKey, nil
}

// Signer signs checkpoints. It is safe for concurrent use.
type Signer struct{ key note.Signer }

// NewSigner reads the secret half of a pair from [NewKey].
func NewSigner(signerKey string) (Signer, error) {
	key, err := note.NewSigner(signerKey)
	if err != nil {
		return Signer{}, errors.New("the ledger's evidence key is damaged")
	}
	return Signer{key}, nil
}

// Sign returns the checkpoint of a tree.
func (s Signer) Sign(tree tlog.Tree) (checkpoint string, err error) {
	signed, err := note.Sign(&note.Note{Text: checkpointText(s.key.Name(), tree)}, s.key)
	return string(signed), err
}

// OpenCheckpoint returns the tree of a checkpoint that publicKey's owner signed.
func OpenCheckpoint(checkpoint, publicKey string) (tlog.Tree, error) {
	verifier, err := newVerifier(publicKey)
	if err != nil {
		return tlog.Tree{}, err
	}
	signed, err := note.Open([]byte(checkpoint), note.VerifierList(verifier))
	if _, other := errors.AsType[*note.UnverifiedNoteError](err); other {
		return tlog.Tree{}, errors.New("the checkpoint was signed with another key")
	}
	if err != nil {
		return tlog.Tree{}, errors.New("the checkpoint is malformed, or was changed after it was signed")
	}
	if lines := strings.Split(signed.Text, "\n"); len(lines) > 3 {
		if lines[3] != checkpointFormat {
			return tlog.Tree{}, fmt.Errorf("the checkpoint has %q and this build reads %q; upgrade Picket", lines[3], checkpointFormat)
		}
		// What does not parse fails the comparison below.
		var tree tlog.Tree
		tree.N, _ = strconv.ParseInt(lines[1], 10, 64)
		tree.Hash, _ = tlog.ParseHash(lines[2])
		if tree.N >= 0 && tree.N <= maxEvents && signed.Text == checkpointText(verifier.Name(), tree) {
			return tree, nil
		}
	}
	return tlog.Tree{}, errors.New("the signed text is not a checkpoint")
}

func newVerifier(publicKey string) (note.Verifier, error) {
	verifier, err := note.NewVerifier(publicKey)
	if err != nil {
		// It is not quoted: a secret may have been given by mistake.
		return nil, errors.New("the public key is malformed; it looks like picket/LEDGER+1a2b3c4d+BASE64")
	}
	return verifier, nil
}

func checkpointText(name string, tree tlog.Tree) string {
	return fmt.Sprintf("%s\n%d\n%s\n%s\n", name, tree.N, tree.Hash, checkpointFormat)
}
