package apiserver

import (
	"maps"
	"net/http"
	"slices"

	"github.com/wsync-dev/wsync/internal/kube/fields"
)

// Snapshot is all objects at one moment.
type Snapshot map[Key]*Object

// Snapshot takes one.
func (s *Server) Snapshot() Snapshot {
	snapshot := Snapshot{}
	for _, stored := range s.stores {
		for _, obj := range stored.objects {
			snapshot[obj.Key] = obj
		}
	}
	return snapshot
}

// Restore puts a snapshot back, as etcd does when told to bump its revision and mark it compacted:
// objects have their old versions, and every watch must list again. Observers and the audit log
// are told of the writes that this amounts to.
func (c Client) Restore(snapshot Snapshot) {
	c.EndWatches()
	present := c.Snapshot()
	for _, key := range slices.SortedFunc(maps.Keys(present), Key.Compare) {
		if old := present[key]; snapshot[key] == nil || snapshot[key].UID != old.UID {
			c.remove(c.user, key)
			c.log(c.write("delete", key, "", fields.Map{"preconditions": fields.Map{"uid": old.UID}}), result{old, http.StatusOK, true}, nil)
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(snapshot), Key.Compare) {
		if obj := snapshot[key]; present[key] != obj {
			old, verb, code := c.set(key, obj), "update", http.StatusOK
			if old == nil {
				verb, code = "create", http.StatusCreated
			}
			c.publish(Change{Old: old, New: obj, By: c.user})
			c.log(c.write(verb, key, "", obj.JSON()), result{Object: obj, code: code}, nil)
		}
	}
	c.revision++
	c.Compact()
}
