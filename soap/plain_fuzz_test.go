package soap

import (
	"bytes"
	"encoding/xml"
	"testing"
)

const plainSample = `<?xml version="1.0" encoding="UTF-8"?>
<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body>
	<Ask xmlns='urn:a' when="a &lt; b" x-1.y=""><Empty/><Text >a &amp;lt; &quot;b&quot; > c</Text ></Ask>
</s:Body></s:Envelope>`

// FuzzPlain wants whatever the fast reader takes to mean the same to package xml.
func FuzzPlain(f *testing.F) {
	if !readPlain(plainSample, &builder{limits: Limits{}.withDefaults()}) {
		f.Fatal("the sample is not read as plain")
	}
	for _, text := range []string{plainSample, "<a>&#65;</a>", "<a>&nbsp;</a>", "<a>]]></a>", `<a b="<"/>`, "<a:b:c/>", `<a b="1"b="2"/>`, "<a></b>", "<a", "<1/>"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		fast, slow := &builder{limits: Limits{}.withDefaults()}, &builder{limits: Limits{}.withDefaults()}
		if !readPlain(text, fast) {
			return
		}
		if err := slow.read(xml.NewDecoder(bytes.NewReader([]byte(text)))); err != nil {
			t.Fatalf("it was read, though %v", err)
		}
		if got, want := Marshal(fast.root), Marshal(slow.root); !bytes.Equal(got, want) {
			t.Fatalf("it was read as %s, not as %s", got, want)
		}
	})
}

func BenchmarkParse(b *testing.B) {
	for name, text := range map[string]string{"plain": plainSample, "with a comment": plainSample + "<!---->"} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := Parse([]byte(text), Limits{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
