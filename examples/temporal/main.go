// Command temporal shows a Temporal activity whose timed-out attempt keeps
// running beside its retry, and is rejected when it writes.
package main

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
)

func main() {
	address := flag.String("temporal", "127.0.0.1:7233", "the Temporal server")
	flag.Parse()
	if err := run(*address); err != nil {
		log.Fatal(err)
	}
}

func run(address string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	p, err := picket.FromEnv()
	if err != nil {
		return err
	}
	defer p.Close()
	t, err := dial(ctx, address)
	if err != nil {
		return err
	}
	defer t.Close()
	return demo(ctx, t, p, os.Stdout)
}

func dial(ctx context.Context, address string) (client.Client, error) {
	return client.DialContext(ctx, client.Options{HostPort: address, Logger: slog.New(slog.DiscardHandler)})
}

// publish runs the workflow once, on a worker of its own.
func publish(ctx context.Context, t client.Client, a *Activities, report Report) (revision int64, err error) {
	queue := "picket-" + rand.Text()
	w := worker.New(t, queue, worker.Options{})
	w.RegisterWorkflow(Publish)
	w.RegisterActivity(a)
	if err := w.Start(); err != nil {
		return 0, err
	}
	defer w.Stop()
	execution, err := t.ExecuteWorkflow(ctx, client.StartWorkflowOptions{TaskQueue: queue}, Publish, report)
	if err != nil {
		return 0, err
	}
	err = execution.Get(ctx, &revision)
	return revision, err
}

// demo has the first attempt write at the worst time: after its retry has the
// scope, and before the retry has written.
func demo(ctx context.Context, t client.Client, p *picket.Client, out io.Writer) error {
	retried, wake := context.WithCancel(ctx)
	defer wake()
	firstEnded, proceed := context.WithCancel(ctx)
	defer proceed()
	a := &Activities{Picket: p}
	a.Compose = func(lease *picket.Lease, attempt int32) string {
		fmt.Fprintf(out, "attempt %d owns %s\n", attempt, lease.Scope())
		if attempt == 1 {
			<-retried.Done()
		} else {
			wake()
			<-firstEnded.Done()
		}
		return fmt.Sprint("written by attempt ", attempt)
	}
	a.Ended = func(attempt int32, err error) {
		if err != nil {
			fmt.Fprintf(out, "attempt %d fails: %s\n", attempt, fence.CodeOf(err))
		} else {
			fmt.Fprintf(out, "attempt %d commits\n", attempt)
		}
		proceed()
	}
	const path = "reports/q3"
	revision, err := publish(ctx, t, a, Report{Path: path, Timeout: 8 * time.Second})
	if err != nil {
		return err
	}
	document, err := p.Document(ctx, path, 0)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "the workflow returns revision %d, and revision %d says %s\n", revision, document.Revision, document.Body)
	return err
}
