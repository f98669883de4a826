package bench

import (
	"context"
	"fmt"
	osexec "os/exec"
	"strconv"
	"testing"

	goredis "github.com/redis/go-redis/v9"

	"github.com/picket/picket/internal/testserver"
)

// redis checks the token in a script, and syncs its append-only file before it answers.
type redis struct {
	t      testing.TB
	client *goredis.Client
	script string
	keys   int
}

const checkedSet = `if redis.call('GET', KEYS[1]) ~= ARGV[1] then return redis.error_reply('the token is stale') end
if redis.call('SET', KEYS[3], KEYS[2], 'NX') then redis.call('SET', KEYS[2], ARGV[2]) end
return 1`

func newRedis(t testing.TB) *redis {
	port := strconv.Itoa(testserver.FreePort(t))
	process := testserver.Run(t, osexec.Command(testserver.Program(t, "redis-server"),
		"--bind", "127.0.0.1", "--port", port, "--dir", t.TempDir(), "--save", "", "--appendonly", "yes", "--appendfsync", "always"))
	r := &redis{t: t, client: goredis.NewClient(&goredis.Options{Addr: "127.0.0.1:" + port, PoolSize: 64})}
	t.Cleanup(func() { _ = r.client.Close() })
	testserver.Check(t, process.Await(func() bool { return r.client.Ping(t.Context()).Err() == nil }))
	r.script = must(r.client.ScriptLoad(t.Context(), checkedSet).Result())
	return r
}

func (r *redis) owner() (send func(context.Context, goredis.Cmdable) error, supersede work) {
	r.keys++
	path := fmt.Sprint("drafts/", r.keys)
	token := "tokens/" + path
	must(r.client.Incr(r.t.Context(), token).Result())
	send = func(ctx context.Context, to goredis.Cmdable) error {
		return to.EvalSha(ctx, r.script, []string{token, path, "receipts/" + orderedKey()}, "1", value).Err()
	}
	return send, func(ctx context.Context) error { return r.client.Incr(ctx, token).Err() }
}

func (r *redis) writer() (write, supersede work) {
	send, supersede := r.owner()
	return func(ctx context.Context) error { return send(ctx, r.client) }, supersede
}

func (r *redis) batcher(size int) work {
	send, _ := r.owner()
	return func(ctx context.Context) error {
		pipe := r.client.Pipeline()
		for range size {
			_ = send(ctx, pipe) // Exec has the errors
		}
		_, err := pipe.Exec(ctx)
		return err
	}
}
