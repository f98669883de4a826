package bench

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/picket/picket/internal/target/git/gittest"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// newGitSite keeps this machine's Git settings from the benchmark, and from the servers that it starts.
func newGitSite(b *testing.B) *gittest.Site {
	testserver.PicketBinary(b) // it may need the real home folder to be built
	git := must(gittest.NewSite(testserver.Program(b, "git")))
	b.Cleanup(git.Close)
	for _, v := range git.Env {
		name, value, _ := strings.Cut(v, "=")
		b.Setenv(name, value)
	}
	// Unlike a test, a benchmark has Git sync and tidy as it does by default.
	testserver.Check(b, os.WriteFile(filepath.Join(git.Home, ".gitconfig"), []byte("[user]\nname = Test\nemail = test@example.com\n"), 0o600))
	return git
}

func (s *site) protectBranches(b *testing.B, repo *gittest.Repo) {
	must(s.admin.AddTarget(b.Context(), wire.TargetRequest{Name: "repo", TargetSource: wire.TargetSource{URL: repo.Target()}}))
	must(s.admin.Protect(b.Context(), "repo", wire.ProtectRequest{Resource: "refs/heads/agent/*", Scope: "app/{branch}"}))
}

// BenchmarkGitPush times a push of one commit that changes one file, plain and under picket run, in turns.
func BenchmarkGitPush(b *testing.B) {
	git := newGitSite(b)
	for _, transport := range gittest.Transports {
		b.Run(transport, func(b *testing.B) {
			pusher := func(fenced, hook bool) func() time.Duration {
				repo, dir, env := git.Repo(b, transport), b.TempDir(), os.Environ()
				if fenced {
					s := newSite(b)
					s.protectBranches(b, repo)
					if hook {
						script, _ := s.Expect(b, 0, "target", "hook", "repo")
						repo.Enforce(b, script)
					}
					// The pushes have the environment of a command that goes on running.
					cmd := s.Command("run", "app/x", "--", "sh", "-c", `env -0 >"$0" && echo ready && exec sleep 7200`, filepath.Join(s.Dir, "env"))
					cmd.Env = append(cmd.Env, "PICKET_TOKEN="+s.workerToken)
					testserver.Check(b, testserver.Run(b, cmd).AwaitOutput("ready"))
					env = strings.Split(strings.TrimSuffix(string(must(os.ReadFile(filepath.Join(s.Dir, "env")))), "\x00"), "\x00")
				}
				run := func(args ...string) {
					cmd := git.Command(dir, "git", args...)
					cmd.Env = env
					testserver.Output(b, cmd)
				}
				run("init", "-q")
				return func() time.Duration {
					testserver.Check(b, os.WriteFile(filepath.Join(dir, "file"), []byte(rand.Text()), 0o600))
					run("add", "file")
					run("commit", "-qm", "change")
					began := time.Now()
					run("push", "-q", repo.URL("alice"), "HEAD:refs/heads/agent/x")
					return time.Since(began)
				}
			}
			pushers, took := []func() time.Duration{pusher(false, false), pusher(true, false), pusher(true, true)}, make([][]time.Duration, 3)
			for range 5 * *rounds {
				for i, push := range pushers {
					took[i] = append(took[i], push())
				}
			}
			plain, helper, hook := sorted(took[0]).at(.5), sorted(took[1]).at(.5), sorted(took[2]).at(.5)
			fmt.Printf("\n%s: plain %v, fenced %v, %.2f times as long; with the hook %v, %.2f times\n", b.Name(), plain, helper, float64(helper)/float64(plain), hook, float64(hook)/float64(plain))
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkGitGrants times an acquire, and a hold until it is full, with 10 and with 1,000 other grants open at the repository.
func BenchmarkGitGrants(b *testing.B) {
	git := newGitSite(b)
	for _, transport := range gittest.Transports {
		b.Run(transport, func(b *testing.B) {
			var sites []*site
			for _, open := range []int{10, 1000} {
				s := newSite(b)
				s.protectBranches(b, git.Repo(b, transport))
				worker := s.client(s.workerToken)
				inParallel(b, open, func(ctx context.Context, i int) error {
					_, err := worker.AcquireGrant(ctx, wire.AcquireRequest{Scope: fmt.Sprint("app/open-", i), TTLMs: hourMs, WaitMs: 60_000})
					return err
				})
				sites = append(sites, s)
			}
			var acquires, holds [2][]time.Duration
			for round := range 2 * *rounds {
				for i, s := range sites {
					scope, worker := fmt.Sprint("app/timed-", round), s.client(s.workerToken)
					began := time.Now()
					must(worker.AcquireGrant(b.Context(), wire.AcquireRequest{Scope: scope, TTLMs: hourMs, WaitMs: 60_000}))
					acquires[i] = append(acquires[i], time.Since(began))
					holds[i] = append(holds[i], s.untilFull(b, scope))
				}
			}
			for what, took := range map[string][2][]time.Duration{"an acquire": acquires, "a hold": holds} {
				few, many := sorted(took[0]).at(.5), sorted(took[1]).at(.5)
				fmt.Printf("\n%s: %s with 10 grants %v, with 1,000 %v, %.2f times as long\n", b.Name(), what, few, many, float64(many)/float64(few))
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}
