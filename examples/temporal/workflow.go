package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
)

// Report names the document to write, and how long Temporal waits for one attempt.
type Report struct {
	Path    string
	Timeout time.Duration
}

// Publish is the workflow. It returns the revision that was written.
func Publish(ctx workflow.Context, report Report) (revision int64, err error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: report.Timeout,
		RetryPolicy:         &temporal.RetryPolicy{MaximumAttempts: 5},
	})
	var a *Activities
	err = workflow.ExecuteActivity(ctx, a.Write, report.Path).Get(ctx, &revision)
	return revision, err
}

// Activities is what a Temporal worker runs.
type Activities struct {
	Picket *picket.Client
	// Compose is the slow step, such as a call to a model.
	Compose func(lease *picket.Lease, attempt int32) string
	// Ended is told how each attempt ended, which Temporal does not hear of one that timed out.
	Ended func(attempt int32, err error)
}

// Write is the activity.
func (a *Activities) Write(ctx context.Context, path string) (int64, error) {
	info := activity.GetInfo(ctx)
	// Real code keeps ctx. Dropping its deadline makes this the worst case: an
	// attempt that never notices its timeout, and goes on renewing.
	revision, err := a.write(context.WithoutCancel(ctx), path, info)
	a.Ended(info.Attempt, err)
	if errors.Is(err, picket.ErrFenced) {
		// A retry would come back with a higher attempt, and take a new grant for old work.
		return 0, temporal.NewNonRetryableApplicationError(fence.DetailOf(err), string(fence.CodeOf(err)), nil)
	}
	return revision, err
}

func (a *Activities) write(ctx context.Context, path string, info activity.Info) (int64, error) {
	job := fmt.Sprintf("%s/%s", info.WorkflowExecution.RunID, info.ActivityID)
	lease, err := a.Picket.Acquire(ctx, path, picket.AcquireOptions{Job: job, Attempt: int64(info.Attempt)})
	if err != nil {
		return 0, err
	}
	defer func() { _ = lease.Release() }() // if this fails, the lease runs out

	// Earlier attempts are fenced by now, so the receipt's answer is final.
	if receipt, err := a.Picket.Receipt(ctx, "", path, job); !errors.Is(err, fence.NotFound) {
		return receipt.Revision, err
	}
	written, err := lease.Put(ctx, path, a.Compose(lease, info.Attempt), picket.Key(job))
	return written.Revision, err
}
