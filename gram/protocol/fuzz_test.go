package protocol_test

import (
	"bufio"
	"bytes"
	"reflect"
	"testing"

	"gridgate/gram/protocol"
	"gridgate/internal/testenv"
)

func FuzzMessages(f *testing.F) {
	contact := protocol.JobContact("[::1]:2119", "id", "localhost")
	for _, body := range [][]byte{
		protocol.JobRequest{RSL: `&(executable="a\b")`, Callback: contact, Mask: 255}.Encode(),
		protocol.JobReply{Contact: contact, Message: "two\nlines"}.Encode(),
		protocol.Query{Verb: protocol.QuerySignal, Arguments: "5 x"}.Encode(),
		protocol.QueryReply{Status: protocol.Status{State: 4, Reason: "why", ExitCode: new(1)}}.Encode(),
	} {
		var request, reply bytes.Buffer
		testenv.Check(f, protocol.Request{Target: "/jobmanager", Body: body}.Write(&request, "localhost"))
		testenv.Check(f, protocol.WriteReply(&reply, body))
		f.Add(body)
		f.Add(request.Bytes())
		f.Add(reply.Bytes())
	}
	f.Add([]byte(contact))
	f.Add([]byte("gate.example.org:2119/jobmanager-fork:/CN=a b"))
	f.Fuzz(func(t *testing.T, data []byte) {
		const limit = 200
		if request, err := protocol.ReadRequest(bufio.NewReader(bytes.NewReader(data)), limit); err == nil && len(request.Body) > limit {
			t.Fatalf("a body of %d bytes was read", len(request.Body))
		}
		if body, err := protocol.ReadReply(bufio.NewReader(bytes.NewReader(data))); err == nil && !bytes.Contains(data, body) {
			t.Fatalf("the reply does not hold %q", body)
		}
		wantSettled(t, data, protocol.ParseJobRequest)
		wantSettled(t, data, protocol.ParseJobReply)
		wantSettled(t, data, protocol.ParseQuery)
		wantSettled(t, data, protocol.ParseQueryReply)
		for _, parse := range []func(string) (protocol.Contact, error){protocol.ParseURL, protocol.ParseGatekeeper} {
			if c, err := parse(string(data)); err == nil && (c.Host == "" || bytes.ContainsAny([]byte(c.Host+c.Path), "\r\n ")) {
				t.Fatalf("%+v could break a request's first line", c)
			}
		}
	})
}

// wantSettled lets the first encoding tidy a message, and no later one change it.
func wantSettled[M interface{ Encode() []byte }](t *testing.T, data []byte, parse func([]byte) (M, error)) {
	first, err := parse(data)
	if err != nil {
		return
	}
	second, err := parse(first.Encode())
	if err != nil {
		t.Fatalf("%q cannot be read: %v", first.Encode(), err)
	}
	if third, err := parse(second.Encode()); err != nil || !reflect.DeepEqual(second, third) {
		t.Fatalf("%#v became %#v, %v", second, third, err)
	}
}
