package sim

import (
	"slices"
	"testing"
	"time"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
	"github.com/wsync-dev/wsync/test/sim/network"
	"github.com/wsync-dev/wsync/test/sim/world"
	"github.com/wsync-dev/wsync/test/testbed/expect"
)

var nightly = inMain(apiserver.CronJobs, "nightly")

func (s script) applyCronJob(mirrors bool) {
	s.configure(fields.Map{"resources": []any{"cronjobs.batch", "jobs.batch", "pods", "deployments.apps", "serviceaccounts"}, "mirrors": fields.Map{"enabled": mirrors}})
	s.Apply(nightly, fields.Map{"spec": fields.Map{"schedule": "@daily", "jobTemplate": world.Job("hold")}})
	s.Settle()
}

// fireCronJob does what its controller would.
func (s script) fireCronJob(job string) {
	copied := s.East.Copy(nightly)
	s.cluster.createOwned(inMain(apiserver.Jobs, job), nightly, fields.Object(copied.Content, "spec", "jobTemplate"))
	_, err := s.East.Admin.SetStatus(copied.Key, fields.Map{"active": append(slices.Clone(fields.List(copied.Content, "status", "active")),
		fields.Map{"apiVersion": "batch/v1", "kind": "Job", "namespace": copied.Namespace, "name": job},
	)})
	s.cluster.check(err)
}

func writesJob(r apiserver.Request) bool { return r.IsWrite() && r.Resource == apiserver.Jobs }

func listsLast(job string) expect.Expectation { return expect.Is(".status.active[-1].name", job) }

func TestACronJobListsAJobOnceThatIsShown(t *testing.T) {
	runScript(t, func(s script) {
		s.applyCronJob(true)
		s.fireCronJob("nightly-1")
		s.workspace.await(nightly, listsLast("nightly-1"))
		s.workspace.get(inMain(apiserver.Jobs, "nightly-1"))
		s.pause()

		slow := s.inject(history.Workspace, network.Late, writesJob)
		s.fireCronJob("nightly-2")
		s.Advance(2 * time.Second)
		s.workspace.get(nightly, listsLast("nightly-1"))
		slow.end()
		s.Advance(time.Second)
		s.workspace.get(nightly, listsLast("nightly-2"))
		s.workspace.get(inMain(apiserver.Jobs, "nightly-2"))
	})
}

func TestACronJobWaitsTenSecondsForAJobThatTheWorkspaceRefuses(t *testing.T) {
	runScript(t, func(s script) {
		s.applyCronJob(true)
		s.inject(history.Workspace, network.Forbidden, writesJob)
		for _, job := range []string{"nightly-1", "nightly-2"} {
			before := s.workspace.get(nightly).GetResourceVersion()
			s.fireCronJob(job)
			s.Advance(9 * time.Second)
			s.workspace.get(nightly, expect.Is(".metadata.resourceVersion", before))
			s.Advance(2 * time.Second)
			s.workspace.get(nightly, listsLast(job))
			s.workspace.absent(inMain(apiserver.Jobs, job))
		}
	})
}

func TestACronJobListsAJobAtOnceWithoutMirrors(t *testing.T) {
	runScript(t, func(s script) {
		s.applyCronJob(false)
		s.fireCronJob("nightly-1")
		s.Advance(time.Second)
		s.workspace.get(nightly, listsLast("nightly-1"))
	})
}
