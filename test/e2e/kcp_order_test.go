package e2e

import "testing"

func TestKCPOrder(t *testing.T) {
	t.Parallel()
	tn := kcpHubTenant(t, setup{spec: only("configmaps", "deployments.apps", "jobs.batch")})
	tn.w.apply(inWave(stuckUntil("db", "go"), 0, ""))
	tn.c.await(deployments, "db")
	tn.w.apply(dependingOn(configMap("app", ""), tn.w.ref("batch/Job", "migrate"), tn.w.ref("apps/Deployment", "db")),
		inWave(withSpec(job("migrate", "succeed"), "ttlSecondsAfterFinished: 0"), 1, ""))
	chain := "/migrate, which waits for Deployment.apps " + tn.name + "/db (wave 0), which is not healthy"
	tn.w.awaitWarning("app", "Waiting", chain)
	contains(t, tn.explained("cm/app"), chain, "Order:    a write of the copy waits for")
	tn.c.absent(jobs, "migrate")

	tn.w.apply(configMap("go", ""))
	tn.c.await(configMaps, "app")
	tn.w.awaitGone(jobs, "migrate")
	tn.expectMadeOnce(jobs, "migrate")
}
