package gram

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"gridgate/certs"
	"gridgate/certs/gsi"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/gram/protocol"
	"gridgate/internal/outbound"
)

// giveWayFor is how long after its submission a job's callbacks give way to other clients' requests. A batch
// client unregisters its callback within that time, so in a burst of them each handshake would be wasted.
const giveWayFor = 500 * time.Millisecond

// Notify sends one callback.
func (s *Site) Notify(ctx context.Context, notice federation.Notice) error {
	status := statusOf(notice.Job, notice.State)
	if status.State == protocol.Unsubmitted {
		return nil // globusrun would give up
	}
	// A client that takes live output stays, and someone may be watching it.
	if !slices.ContainsFunc(notice.Job.Spec.StageOut, func(t job.Transfer) bool { return t.Live }) {
		s.traffic.awaitLull(ctx, notice.Job.Submitted().Add(giveWayFor))
	}
	callback := protocol.Callback{Status: status, Contact: s.contact(notice.Job.ID, notice.Job.Notes)}
	if status.Failure == protocol.StageInFailed {
		callback.Transfer = failedInput(notice.Job)
	}
	err := s.callBack(ctx, notice.URL, notice.Credential, callback)
	if _, answered := errors.AsType[*protocol.Error](err); answered || errors.Is(err, outbound.ErrRefused) {
		return job.Errorf(job.Denied, "%v", err) // another try would end the same way
	}
	return err
}

// failedInput finds the input that a job's failure speaks of. Without it, globusrun prints UNKNOWN for both ends.
func failedInput(j *job.Job) (found protocol.FailedTransfer) {
	for _, input := range j.Spec.Expand(job.Readable).StageIn {
		source, _, _ := strings.Cut(input.URL, "?")
		if len(source) > len(found.Source) && strings.Contains(j.Failure.Message, source) {
			found = protocol.FailedTransfer{Type: "filestagein", Source: source, Destination: input.Path}
		}
	}
	return found
}

// callBack speaks as the job's owner, and only to the owner.
func (s *Site) callBack(ctx context.Context, url string, proxy *certs.Credential, callback protocol.Callback) error {
	listener, err := protocol.ParseURL(url)
	if err != nil {
		return err
	}
	if proxy == nil || isExpired(proxy) {
		return errors.New("the job's delegated proxy has expired")
	}
	raw, err := s.Outbound.DialOwner(ctx, "tcp", listener.Address())
	if err != nil {
		return err
	}
	conn, err := gsi.Connect(ctx, raw, s.Trust.OwnerClient(proxy))
	if err != nil {
		return fmt.Errorf("connecting to %s: %w", listener.Address(), err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { raw.Close() })()
	if err := (protocol.Request{Target: listener.Path, Body: callback.Encode()}).Write(conn, listener.Host); err != nil {
		return err
	}
	_, err = protocol.ReadReply(conn.Reader())
	return err
}

// subscription checks a client's callback. An address that needs no look-up is judged now, and any other when
// it is dialled.
func (s *Site) subscription(spec *job.Spec, url string, mask protocol.State) (job.Callback, error) {
	listener, err := protocol.ParseURL(url)
	if err != nil {
		return job.Callback{}, protocol.Errorf(protocol.BadCallback, "the callback %.200q is not of the form https://host:port/path", url)
	}
	if address, notLiteral := netip.ParseAddr(listener.Host); notLiteral == nil {
		if err := s.Outbound.CheckOwner(address); err != nil {
			return job.Callback{}, protocol.Errorf(protocol.BadCallback, "the callback cannot be reached: %v", err)
		}
	}
	return job.Callback{Protocol: Protocol, URL: url, States: statesIn(spec, mask)}, nil
}
