package chromium

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"gridgate/internal/testenv"
)

// Open loads a page afresh, even if only the address's fragment is new.
func (b *Browser) Open(url string) {
	b.t.Helper()
	run(b, "opening "+url, chromedp.Steps(chromedp.Navigate("about:blank"), chromedp.Navigate(url)))
}

// Call gives the result of a JavaScript function, which may be asynchronous, for some texts.
func Call[T any](b *Browser, function string, args ...string) T {
	b.t.Helper()
	call := fmt.Sprintf("(%s)(...%s ?? [])", function, testenv.Must(json.Marshal(args)))
	return run(b, call, chromedp.Evaluate[T](call, chromedp.EvalAwaitPromise))
}

// Until waits for a change of the page after which a JavaScript function of some texts is true.
func (b *Browser) Until(function string, args ...string) {
	b.t.Helper()
	met := Call[bool](b, fmt.Sprintf(`(...args) => new Promise(resolve => {
		const look = () => (%s)(...args) && resolve(true), observer = new MutationObserver(() => look());
		observer.observe(document, { subtree: true, childList: true, attributes: true, characterData: true });
		const timer = setTimeout(resolve, %d, false), end = resolve;
		resolve = met => { observer.disconnect(); clearTimeout(timer); end(met); };
		look();
	})`, function, (testenv.Patience/2).Milliseconds()), args...)
	if !met {
		b.t.Fatalf("waited in vain for %s of %q, on a page that says:\n%s\n%q", function, args, b.Text("body"), b.TakeFaults())
	}
}

// textOf joins the words of all that a selector finds with single spaces.
const textOf = `selector => [...document.querySelectorAll(selector)].map(e => e.innerText).join(' ').replace(/\s+/g, ' ').trim()`

// Text is what the elements of a selector show.
func (b *Browser) Text(selector string) string {
	b.t.Helper()
	return Call[string](b, textOf, selector)
}

// See waits until the elements of a selector show all these texts.
func (b *Browser) See(selector string, texts ...string) {
	b.t.Helper()
	b.Until(`(selector, ...texts) => texts.every(text => (`+textOf+`)(selector).includes(text))`, append([]string{selector}, texts...)...)
}

// Miss fails the test if the elements of a selector now show one of these texts.
func (b *Browser) Miss(selector string, texts ...string) {
	b.t.Helper()
	shown := b.Text(selector)
	for _, text := range texts {
		if strings.Contains(shown, text) {
			b.t.Errorf("%s shows %q: %s", selector, text, shown)
		}
	}
}

// control finds a link or a button by its label, in the open dialog if there is one.
const control = `label => [...(document.querySelector('dialog[open]') ?? document).querySelectorAll('a, button, summary')]
	.find(e => (e.ariaLabel ?? e.innerText).trim().startsWith(label))`

// Click waits for a link or a button whose label starts so, and clicks it with the mouse.
func (b *Browser) Click(label string) {
	b.t.Helper()
	b.Until(control, label)
	at := Call[struct{ X, Y float64 }](b, `label => {
		const e = (`+control+`)(label);
		e.scrollIntoView({ block: 'center' });
		const { x, y, width, height } = e.getClientRects()[0];
		return { X: x + width / 2, Y: y + height / 2 };
	}`, label)
	run(b, "clicking "+label, chromedp.MouseClickXY(at.X, at.Y))
}

// Press presses keys, such as those of package kb.
func (b *Browser) Press(keys string) {
	b.t.Helper()
	run(b, "pressing keys", chromedp.KeyEvent(keys))
}

// Focused is the label of the control that has the focus.
func (b *Browser) Focused() string {
	b.t.Helper()
	return Call[string](b, `(e = document.activeElement) => e.matches('body, main') ? '' : (e.ariaLabel ?? e.innerText).trim()`)
}

// TabTo presses Tab until a control whose label starts so has the focus.
func (b *Browser) TabTo(label string) {
	b.t.Helper()
	for presses := 0; !strings.HasPrefix(b.Focused(), label); presses++ {
		if b.Press(kb.Tab); presses > 100 {
			b.t.Fatalf("the Tab key does not reach %q", label)
		}
	}
}

// Paste replaces the text of a field, and leaves the focus there.
func (b *Browser) Paste(selector, text string) {
	b.t.Helper()
	b.Until(`selector => document.querySelector(selector)`, selector)
	Call[bool](b, `selector => { const e = document.querySelector(selector); e.focus(); e.select(); return true; }`, selector)
	run(b, "pasting", func(ctx context.Context, _ *chromedp.Target) (chromedp.Void, error) {
		_, err := chromedp.Call(ctx, input.InsertText, input.InsertTextParams{Text: text})
		return chromedp.Void{}, err
	})
}

// Resize gives the window a size. A narrow one is a phone's.
func (b *Browser) Resize(width, height int64) {
	b.t.Helper()
	var phone []chromedp.EmulateViewportOption
	if width < 500 {
		phone = append(phone, chromedp.EmulateMobile)
	}
	run(b, "resizing", chromedp.EmulateViewport(width, height, phone...))
}

// Prefer sets the system's colour scheme: light or dark.
func (b *Browser) Prefer(scheme string) {
	b.t.Helper()
	run(b, "setting the colours", func(ctx context.Context, _ *chromedp.Target) (chromedp.Void, error) {
		features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
		_, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
		return chromedp.Void{}, err
	})
}

// Screenshot is the whole page, as a PNG.
func (b *Browser) Screenshot() []byte {
	b.t.Helper()
	const lossless = 100
	return run(b, "taking a screenshot", chromedp.FullScreenshot(lossless))
}
