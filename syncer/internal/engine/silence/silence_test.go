package silence

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/wsync-dev/wsync/internal/rules/placement"
	"github.com/wsync-dev/wsync/syncer/internal/heartbeat"
)

func TestOneTargetTells(t *testing.T) {
	both := placement.Target{Resources: []string{"pods", "jobs.batch"}}
	fleet := placement.Fleet{"a": both, "b": {Resources: []string{"pods"}}, "c": both, "d": both}
	for resource, want := range map[string]string{"pods": "b", "jobs.batch": "c"} {
		for me, target := range fleet {
			if me != "a" && !target.Lacks(resource) && (lost{"a": {}}).isTeller(fleet, me, resource) != (me == want) {
				t.Errorf("%s: %s is wrong, as %s alone should tell", resource, me, want)
			}
		}
	}
}

func TestAWrongClockIsNoSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, last := clock{}, sign{}
		for range 20 {
			time.Sleep(period)
			last = sign{true, heartbeat.Beat{At: time.Now().Add(-time.Hour), Lasts: 2 * time.Minute}}
			if c.silent("east", last) {
				t.Fatal("it is silent while it beats")
			}
		}
		time.Sleep(5*time.Minute - time.Second)
		early := c.silent("east", last)
		time.Sleep(time.Second)
		if early || !c.silent("east", last) {
			t.Error("it is not silent after just five minutes")
		}
	})
}
