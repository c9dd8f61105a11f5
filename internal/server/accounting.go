package server

import (
	"context"
	"strings"

	"gridgate/arc"
	"gridgate/bes"
	"gridgate/federation/job"
	"gridgate/internal/audit"
	"gridgate/internal/usage"
	"gridgate/internal/wsrfhost"
)

func (s *Server) reporter(g *generation) usage.Reporter {
	return usage.Reporter{Ledger: s.federation, Site: usage.Site{Name: g.config.Name, Hostname: g.config.Hostname}, Log: s.log}
}

// frontOf names, for the audit log, what serves a path of the HTTPS listener.
func frontOf(path string) string {
	switch {
	case strings.HasPrefix(path, "/jobs/"):
		return "files"
	case strings.HasPrefix(path, "/api/"):
		return "api"
	case arc.Serves(path):
		return "arc"
	case bes.Serves(path):
		return "bes"
	case strings.Contains(path, wsrfhost.Path):
		return "wsrf"
	}
	return "https"
}

// AuditReload logs how a reading of the configuration file ended.
func (s *Server) AuditReload(ctx context.Context, err error) {
	if err != nil { // a log that was rotated must be opened anew all the same
		s.warnOf("the audit log was not opened anew", s.audit.Open(s.current.Load().config.Audit.File))
	}
	_, trail := s.audit.Begin(ctx, "signal", "")
	if event := (audit.Event{Action: "reload"}); err != nil {
		// The fault may quote the file, and the gateway's own log has it.
		trail.Refuse(event, job.Errorf(job.Invalid, "the configuration is faulty, and the old one stays in force"))
	} else {
		trail.Did(event)
	}
}
