//go:build unix

package console

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/picket/picket/internal/testserver"
)

// tab is a Chromium of its own. Anything that a page logs fails the test, unless it was expected.
type tab struct {
	t   testing.TB
	ctx context.Context

	mu       sync.Mutex
	logged   []string
	expected []string
}

func newTab(t testing.TB) *tab {
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(testserver.Program(t, "chromium")), chromedp.DisableGPU, chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.WSURLReadTimeout(testserver.Patience))
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(allocator)
	b := &tab{t: t, ctx: ctx}
	var listening sync.WaitGroup
	t.Cleanup(func() {
		if t.Failed() {
			b.shoot("failed-" + t.Name())
		}
		_ = chromedp.Cancel(ctx) // gracefully, so that no process of the browser outlives the test
		closeTab()
		stop()
		listening.Wait()
		for _, text := range b.logged {
			if !slices.ContainsFunc(b.expected, func(part string) bool { return strings.Contains(text, part) }) {
				t.Errorf("the browser logged: %s", text)
			}
		}
	})
	testserver.Check(t, chromedp.Do(ctx, chromedp.EmulateViewport(1280, 800)))
	messages := chromedp.Console(ctx)
	listening.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			if message.Type != chromedp.ConsoleDebug {
				b.mu.Lock()
				b.logged = append(b.logged, message.Text+" "+message.URL)
				b.mu.Unlock()
			}
		}
	})
	return b
}

// expectLog allows messages with any of these parts: Chromium logs every request that fails.
func (b *tab) expectLog(parts ...string) { b.expected = append(b.expected, parts...) }

func (b *tab) hasLogged(part string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Contains(strings.Join(b.logged, "\n"), part)
}

func (b *tab) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, testserver.Patience)
	defer cancel()
	testserver.Check(b.t, chromedp.Do(ctx, actions...))
}

// evaluate calls a JavaScript function.
func evaluate[T any](b *tab, function string, arguments ...any) (T, error) {
	ctx, cancel := context.WithTimeout(b.ctx, testserver.Patience)
	defer cancel()
	list, _ := json.Marshal(append([]any{}, arguments...))
	return chromedp.Run(ctx, chromedp.Evaluate[T](fmt.Sprintf("(%s)(...%s)", function, list), chromedp.EvalAwaitPromise))
}

// until waits for a JavaScript function to return something true, across reloads.
func (b *tab) until(function string, arguments ...any) {
	b.t.Helper()
	for deadline := time.Now().Add(testserver.Patience); ; time.Sleep(30 * time.Millisecond) {
		done, err := evaluate[bool](b, "async (...a) => Boolean(await ("+function+")(...a))", arguments...)
		if done {
			return
		}
		if time.Now().After(deadline) {
			text, _ := evaluate[string](b, `() => document.body.innerText`)
			b.t.Fatalf("gave up waiting for %s with %q (%v). The page says:\n%s", function, arguments, err, text)
		}
	}
}

// see waits for a visible element that has all of the texts.
func (b *tab) see(selector string, texts ...string) {
	b.t.Helper()
	b.until(`(selector, texts) => [...document.querySelectorAll(selector)].some((e) =>
		e.checkVisibility({visibilityProperty: true}) &&
		(texts ?? []).every((t) => (e.innerText ?? e.textContent).replace(/\s+/g, " ").includes(t)))`, selector, texts)
}

func (b *tab) gone(selector string) {
	b.t.Helper()
	b.until(`(selector) => !document.querySelector(selector)`, selector)
}

// find is the control with a label, in the topmost dialog if there is one.
const find = `(label) => [...([...document.querySelectorAll("dialog[open]")].at(-1) ?? document).querySelectorAll("a, button, label")]
	.find((e) => e.checkVisibility() && (e.ariaLabel ?? (e.querySelector(":scope > span") ?? e).textContent) === label)`

func (b *tab) offers(label string) bool {
	b.t.Helper()
	found, err := evaluate[bool](b, `(label) => Boolean((`+find+`)(label))`, label)
	testserver.Check(b.t, err)
	return found
}

// click uses the mouse. The page is live, so a click that the control has moved away from is swallowed and made again.
func (b *tab) click(label string) {
	b.t.Helper()
	b.until(find, label)
	testserver.Eventually(b.t, "a click on "+label, func() bool {
		at, err := evaluate[[2]float64](b, `(label) => {
			const control = (`+find+`)(label);
			control.scrollIntoView({block: "center"});
			window.missed = true;
			addEventListener("click", (e) => {
				window.missed = !control.contains(e.target);
				if (window.missed) { e.preventDefault(); e.stopPropagation(); }
			}, {capture: true, once: true});
			const box = control.getClientRects()[0];
			return [box.x + Math.min(box.width / 2, 20), box.y + Math.min(box.height / 2, 10)];
		}`, label)
		if err != nil {
			return false
		}
		b.do(chromedp.MouseClickXY(at[0], at[1]))
		missed, _ := evaluate[bool](b, `() => window.missed === true`)
		return !missed
	})
}

// fill replaces the text of the field with a label.
func (b *tab) fill(label, text string) {
	b.t.Helper()
	b.until(`(label) => { const c = (`+find+`)(label)?.control; c?.focus(); c?.select(); return c === document.activeElement }`, label)
	b.typeText(text)
}

// typeText goes to whatever has the focus.
func (b *tab) typeText(text string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: text})
	testserver.Check(b.t, err)
}

// confirm gives the open dialog a reason, and presses its button.
func (b *tab) confirm(verb, reason string) {
	b.t.Helper()
	b.fill("Reason", reason)
	b.click(verb)
}

// decide is confirm for a decision that must succeed.
func (b *tab) decide(verb, reason string) {
	b.t.Helper()
	b.confirm(verb, reason)
	b.gone("dialog form")
}

func (b *tab) signIn(token string) {
	b.t.Helper()
	b.fill("Token", token)
	b.click("Sign in")
	b.gone("#sign-in")
	b.see("#bar", "● Live")
}

func (b *tab) switchTo(token string) {
	b.t.Helper()
	b.expectLog("status of 401") // a look at the server may be under way as the session ends
	b.click("Sign out")
	b.until(`() => document.getElementById("app").hidden`)
	b.signIn(token)
}

func (b *tab) visit(hash string) {
	b.t.Helper()
	b.until(`(hash) => location.hash = hash`, hash)
}

// everyPage calls check on each of the console's sections, once it has loaded.
func (b *tab) everyPage(check func(page string)) {
	b.t.Helper()
	for _, page := range []string{"Scopes", "Holds", "Changes", "Effects", "Proposals", "Actions", "Targets", "Documents", "Evidence", "Overview"} {
		b.click(page)
		b.see("main h1", page)
		b.until(`() => document.getElementById("page").textContent !== "Loading…"`)
		check(page)
	}
}

// onAPhone narrows the window for a while.
func (b *tab) onAPhone(do func()) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(390, 800))
	do()
	b.do(chromedp.EmulateViewport(1280, 800))
}

func (b *tab) scheme(value string) {
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: value}},
	})
	testserver.Check(b.t, err)
}

func (b *tab) shoot(name string) {
	dir := os.Getenv("PICKET_SCREENSHOTS")
	if dir == "" {
		return
	}
	_, _ = evaluate[bool](b, `() => { scrollTo(0, 0); if (!notice.querySelector(".problem")) notice.replaceChildren(); return true }`)
	image, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, name+".png"), image, 0o644)
	}
	if err != nil {
		b.t.Errorf("the screenshot %s: %v", name, err)
	}
}
