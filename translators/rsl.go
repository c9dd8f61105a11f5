package translators

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"gridgate/federation/job"
	"gridgate/gram/protocol"
	"gridgate/gram/rsl"
)

// The limits where RSLOptions sets none.
const (
	rslMaxDepth = 100
	rslMaxBytes = 16 << 20
	rslMaxJobs  = 100_000
)

// RSLOptions is what a description is read under. The zero value suits a conversion away from any site.
type RSLOptions struct {
	// MaxDepth limits the nesting of parentheses, MaxBytes the size once variables are replaced, and MaxJobs
	// the parts of a multi-request. Zero means 100, 16 MiB and 100,000.
	MaxDepth int
	MaxBytes int64
	MaxJobs  int
	// Variables are defined beside HOME, SCRATCH_DIRECTORY and the others that need no site.
	Variables map[string]string
	// Unique sets this job's scratch directory apart from those of other jobs.
	Unique string
	// Extended reads the text as ARC's xRSL even if all its attributes are Globus's too.
	Extended bool
}

// RSLRequest is one RSL conjunction: a job, and what it tells a gatekeeper to do with it.
type RSLRequest struct {
	Spec   job.Spec
	DryRun bool
	// TwoPhase is how long the job waits for its commit.
	TwoPhase time.Duration
	// Restart is the contact of a job to attach to. Spec then counts for nothing.
	Restart        string
	RemoteIOURL    string
	Stdout, Stderr RSLStream
}

// FromRSL translates a job, or each job of a multi-request. Every error is a *job.Error that names the place.
func FromRSL(text []byte, options RSLOptions) ([]job.Spec, error) {
	specs, err := rslSpecs(text, &options)
	if refusal, ok := errors.AsType[*protocol.Error](err); ok {
		return nil, job.Errorf(job.Invalid, "%s", refusal.Message)
	}
	return specs, err
}

func rslSpecs(text []byte, options *RSLOptions) ([]job.Spec, error) {
	jobs, err := options.parse(text)
	if err != nil {
		return nil, err
	}
	specs, evaluator := make([]job.Spec, len(jobs)), options.evaluator()
	for i, node := range jobs {
		own := *options
		if i > 0 {
			own.Unique += "_" + strconv.Itoa(i)
		}
		request, err := own.read(node, evaluator, rslForConversion)
		if err != nil {
			return nil, err
		}
		specs[i] = request.Spec
	}
	return specs, nil
}

// ReadRSLRequest reads what is sent to a gatekeeper: a new job, or a restart. Every error is a *protocol.Error.
func ReadRSLRequest(text []byte, options RSLOptions) (*RSLRequest, error) {
	return options.readOne(text, rslForSubmit)
}

// ReadRSLRedirect reads the argument of the signal that sends a job's output elsewhere.
func ReadRSLRedirect(text []byte, options RSLOptions) (*RSLRequest, error) {
	return options.readOne(text, rslForRedirect)
}

func (o *RSLOptions) readOne(text []byte, use rslUse) (*RSLRequest, error) {
	jobs, err := o.parse(text)
	if err != nil {
		return nil, err
	}
	if len(jobs) > 1 {
		return nil, protocol.Errorf(protocol.BadRSL, "a GRAM request holds one job, and this one has %d: send each by itself", len(jobs))
	}
	return o.read(jobs[0], o.evaluator(), use)
}

func (o *RSLOptions) evaluator() *rsl.Evaluator {
	return &rsl.Evaluator{MaxBytes: cmp.Or(o.MaxBytes, rslMaxBytes)}
}

// parse returns one tree for each job.
func (o *RSLOptions) parse(text []byte) ([]*rsl.Node, error) {
	root, err := rsl.Parse(text, cmp.Or(o.MaxDepth, rslMaxDepth))
	if err != nil {
		return nil, rslRefusal(err)
	}
	jobs := rslJobs(root)
	switch limit := cmp.Or(o.MaxJobs, rslMaxJobs); {
	case len(jobs) == 0:
		return nil, protocol.Errorf(protocol.EmptyRSL, "the multi-request holds no job")
	case len(jobs) > limit:
		return nil, protocol.Errorf(protocol.RSLTooLarge, "the multi-request has more than %d jobs (limits.jobs_per_request)", limit)
	}
	return jobs, nil
}

// rslJobs takes a multi-request apart, and gives each job the definitions that stand before it.
func rslJobs(node *rsl.Node) []*rsl.Node {
	if node.Op != rsl.Multi {
		return []*rsl.Node{{Op: rsl.And, Position: node.Position, Children: []*rsl.Node{node}}}
	}
	var jobs, definitions []*rsl.Node
	for _, child := range node.Children {
		if child.IsSubstitution() {
			definitions = append(definitions, child)
			continue
		}
		for _, part := range rslJobs(child) {
			part.Children = slices.Concat(definitions, part.Children)
			jobs = append(jobs, part)
		}
	}
	return jobs
}

func (o *RSLOptions) read(node *rsl.Node, evaluator *rsl.Evaluator, use rslUse) (*RSLRequest, error) {
	variables := map[string]string{
		"HOME": job.HomeDir, "GLOBUS_LOCATION": "/usr",
		"GLOBUS_CACHED_STDOUT": rslCacheScheme + "stdout", "GLOBUS_CACHED_STDERR": rslCacheScheme + "stderr",
	}
	maps.Copy(variables, o.Variables)
	scratch, err := o.scratch(node, variables)
	if err != nil {
		return nil, err
	}
	if scratch != "" {
		variables[rslScratchVariable] = scratch
	}
	r, err := newRSLReader(node, evaluator, variables)
	if err != nil {
		return nil, err
	}
	return r.request(use, scratch)
}

const rslScratchVariable = "SCRATCH_DIRECTORY"

// scratch finds the scratch directory in a pass of its own, since it may be used before scratch_dir names it.
func (o *RSLOptions) scratch(node *rsl.Node, variables map[string]string) (string, error) {
	if !rslMentions(node, "scratch_dir") {
		return "", nil
	}
	variables = maps.Clone(variables)
	variables[rslScratchVariable] = ""
	r, err := newRSLReader(node, o.evaluator(), variables)
	if err != nil {
		return "", err
	}
	parent := r.path("scratch_dir")
	switch {
	case parent == ".":
		parent = job.HomeDir
	case !strings.HasPrefix(parent, "/") && !strings.HasPrefix(parent, job.HomeDir):
		parent = job.HomeDir + "/" + parent
	}
	return strings.TrimSuffix(parent, "/") + "/gram_scratch" + o.Unique, r.err
}

func rslMentions(node *rsl.Node, attribute string) bool {
	return rsl.Key(node.Attribute) == rsl.Key(attribute) ||
		slices.ContainsFunc(node.Children, func(child *rsl.Node) bool { return rslMentions(child, attribute) })
}

// rslRefusal gives an error of package rsl its GRAM code, and the name of the limit that it passed.
func rslRefusal(err error) error {
	fault, ok := errors.AsType[*rsl.Error](err)
	if !ok {
		return err
	}
	switch fault.Fault {
	case rsl.Empty:
		return protocol.Errorf(protocol.EmptyRSL, "%s", fault.Message)
	case rsl.Undefined:
		return protocol.Errorf(protocol.UndefinedVariable, "%v: define it first, with rsl_substitution", err)
	case rsl.TooDeep:
		return protocol.Errorf(protocol.BadRSL, "%v (limits.nesting)", err)
	case rsl.TooLarge:
		return protocol.Errorf(protocol.RSLTooLarge, "%v (limits.description_bytes)", err)
	}
	return protocol.Errorf(protocol.BadRSL, "%v", err)
}
