package translators

import (
	"gridgate/federation/job"
	"gridgate/gram/protocol"
	"gridgate/gram/rsl"
)

// rslUse is what a description is for, or several of those as a mask.
type rslUse uint8

const (
	rslForConversion rslUse = 1 << iota
	rslForSubmit
	rslForRestart
	rslForRedirect

	rslForJob = rslForConversion | rslForSubmit
	rslForAny = rslForJob | rslForRestart | rslForRedirect
)

// rslMisuse says how an attribute is refused where it does not belong.
var rslMisuse = map[rslUse]struct {
	code protocol.Code
	why  string
}{
	rslForConversion: {protocol.NotForSubmit, "means something only to a GRAM gatekeeper"},
	rslForSubmit:     {protocol.NotForSubmit, "does not belong in a new job"},
	rslForRestart:    {protocol.NotForRestart, "cannot be changed by a restart"},
	rslForRedirect:   {protocol.NotForRedirect, "cannot be changed by a signal"},
}

type rslAttribute struct {
	name string
	// bad is the code for a value of the wrong form.
	bad protocol.Code
	use rslUse
}

// rslAttributes lists every attribute, by rsl.Key.
var rslAttributes = indexRSLAttributes([]rslAttribute{
	{"executable", protocol.BadExecutable, rslForJob},
	{"arguments", protocol.BadArguments, rslForJob},
	{"directory", protocol.BadDirectory, rslForJob},
	{"environment", protocol.BadEnvironment, rslForJob},
	{"library_path", protocol.BadEnvironment, rslForJob},
	{"scratch_dir", protocol.BadScratchDir, rslForJob},
	{"stdin", protocol.BadStdin, rslForJob},
	{"stdout", protocol.BadStdout, rslForAny},
	{"stderr", protocol.BadStderr, rslForAny},
	{"stdout_position", protocol.BadStdoutPosition, rslForAny},
	{"stderr_position", protocol.BadStderrPosition, rslForAny},
	{"count", protocol.BadCount, rslForJob},
	{"host_count", protocol.BadHostCount, rslForJob},
	{"gpus", protocol.BadRSL, rslForJob}, // gridgate's own
	{"job_type", protocol.BadJobType, rslForJob},
	{"max_time", protocol.BadMaxTime, rslForJob},
	{"max_wall_time", protocol.BadMaxWallTime, rslForJob},
	{"max_cpu_time", protocol.BadMaxCPUTime, rslForJob},
	{"min_memory", protocol.BadMinMemory, rslForJob},
	{"max_memory", protocol.BadMaxMemory, rslForJob},
	{"queue", protocol.BadQueue, rslForJob},
	{"project", protocol.BadProject, rslForJob},
	{"username", protocol.BadUsername, rslForJob | rslForRestart},
	{"file_stage_in", protocol.BadFileStageIn, rslForJob},
	{"file_stage_in_shared", protocol.BadFileStageInShared, rslForJob},
	{"file_stage_out", protocol.BadFileStageOut, rslForJob},
	{"file_clean_up", protocol.BadFileCleanUp, rslForJob},
	{"dry_run", protocol.BadDryRun, rslForJob},
	{"two_phase", protocol.BadTwoPhase, rslForJob | rslForRestart},
	{"restart", protocol.BadRestart, rslForRestart},
	{"remote_io_url", protocol.BadRemoteIOURL, rslForSubmit | rslForRestart | rslForRedirect},

	// Batch systems' job managers and multi-requests each have their own word for a job's name.
	{"name", protocol.BadRSL, rslForJob},
	{"job_name", protocol.BadRSL, rslForJob},
	{"label", protocol.BadRSL, rslForJob},

	// These tune a Globus job manager or say where a request goes. They ask nothing of the job, and are not read.
	{"expiration", protocol.BadRSL, rslForAny},
	{"gass_cache", protocol.BadRSL, rslForAny},
	{"gram_my_job", protocol.BadRSL, rslForAny},
	{"log_level", protocol.BadRSL, rslForAny},
	{"log_pattern", protocol.BadRSL, rslForAny},
	{"proxy_timeout", protocol.BadRSL, rslForAny},
	{"resource_manager_contact", protocol.BadRSL, rslForAny},
	{"restart_contacts", protocol.BadRSL, rslForAny},
	{"save_job_description", protocol.BadRSL, rslForAny},
	{"save_state", protocol.BadRSL, rslForAny},
})

func indexRSLAttributes(attributes []rslAttribute) map[string]rslAttribute {
	index := map[string]rslAttribute{}
	for _, attribute := range attributes {
		index[rsl.Key(attribute.name)] = attribute
	}
	for _, wish := range job.WishNames() { // gridgate's own
		index[rsl.Key(wish)] = rslAttribute{wish, protocol.UnsupportedValue, rslForJob}
	}
	return index
}
