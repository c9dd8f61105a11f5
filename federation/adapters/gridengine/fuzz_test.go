package gridengine

import (
	"testing"

	"gridgate/federation/adapters/internal/batch"
	"gridgate/federation/adapters/internal/batchtest"
)

func FuzzOutput(f *testing.F) {
	batchtest.FuzzOutput(f, func() batch.Scheduler { return &scheduler{} },
		"master"+batchtest.Next+batchtest.Next+"smp"+batchtest.Next+`<qhost><host name="a"><queue name="q"><queuevalue name="slots">4</queuevalue>`+
			`<queuevalue name="slots_used">1</queuevalue></queue></host></qhost>`,
		`<job_info><queue_info><job_list><JB_job_number>7</JB_job_number><state>Eqw</state><slots>2</slots></job_list></queue_info></job_info>`,
		"failed       37  : qmaster enforced h_rt limit\n",
	)
}
