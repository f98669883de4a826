package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target/sqlite"
	"github.com/picket/picket/sqlitefence"
	"github.com/picket/picket/wire"
)

// order is one line on a worker's standard input. It has one action.
type order struct {
	URL, Token string

	// Lease acquires a scope with a heartbeat, and Acquire without one.
	Lease, Acquire *wire.AcquireRequest
	Claim          string
	Release        string
	Write          *wire.Write
	// SQL is sent to the SQLite file at File.
	SQL  *fence.Request
	File string
}

// answer is one line on its standard output.
type answer struct {
	Epoch fence.Epoch
	Claim wire.Claim
	Code  fence.Code
	Error string
}

// Work is the body of a worker process: it carries out orders until its input
// ends. It writes with the grant it last had and never asks whether that still
// holds, like a process that was paused just after asking.
func Work(ctx context.Context, in io.Reader, out io.Writer) error {
	var grant fence.Grant
	for decoder := json.NewDecoder(in); ; {
		var o order
		if err := decoder.Decode(&o); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("this command is for picket demo's own use: %w", err)
		}
		a, err := o.carryOut(ctx, &grant)
		if a.Epoch = grant.Epoch(); err != nil {
			a.Code, a.Error = fence.CodeOf(err), err.Error()
		}
		if err := json.NewEncoder(out).Encode(a); err != nil {
			return err
		}
	}
}

func (o order) carryOut(ctx context.Context, grant *fence.Grant) (a answer, err error) {
	client, err := picket.New(picket.Config{URLs: []string{o.URL}, Token: o.Token, AttemptTimeout: runLimit})
	if err != nil {
		return a, err
	}
	defer client.Close()
	switch {
	case o.Lease != nil:
		var lease *picket.Lease
		if lease, err = client.Acquire(ctx, o.Lease.Scope, picket.AcquireOptions{TTL: time.Duration(o.Lease.TTLMs) * time.Millisecond, Wait: runLimit}); err == nil {
			*grant = lease.Grant()
		}
	case o.Acquire != nil:
		var lease wire.Lease
		if lease, err = client.AcquireGrant(ctx, *o.Acquire); err == nil {
			*grant = lease.Grant
		}
	case o.Claim != "":
		a.Claim, err = client.Claim(ctx, wire.ClaimRequest{Action: o.Claim})
	case o.Release != "":
		_, err = client.Release(ctx, wire.GrantRequest{Scope: o.Release, Grant: *grant})
	case o.Write != nil:
		o.Write.Grant = *grant
		_, err = client.Write(ctx, *o.Write)
	case o.SQL != nil:
		err = o.apply(ctx, *grant)
	}
	return a, err
}

func (o order) apply(ctx context.Context, grant fence.Grant) error {
	db, err := sqlite.Connect(o.File)
	if err != nil {
		return err
	}
	defer db.Close()
	for {
		if _, err := sqlitefence.Apply(ctx, db, grant, *o.SQL); !errors.Is(err, fence.Unavailable) || ctx.Err() != nil {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
}
