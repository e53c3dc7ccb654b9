package view

import (
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/stored/marks"
)

// PVCIndex finds a workload's PVCs without a scan of their namespace. It takes the cluster's
// names for namespaces, is not pinned, and wakes nobody.
type PVCIndex struct {
	mu     sync.Mutex // keeps the indexes in step with places
	places map[types.NamespacedName]pvcPlaces

	uncopied Index[string, types.NamespacedName]
	byStem   Index[types.NamespacedName, types.NamespacedName]
}

// pvcPlaces is the set of caches that have a PVC.
type pvcPlaces uint8

const (
	asOriginal pvcPlaces = 1 << iota
	asCopy
	asSource
)

// note does nothing for a resource that has no such index.
func (x *PVCIndex) note(place pvcPlaces, clusterNamespace string, change Change) {
	if x == nil {
		return
	}
	// A part of the cached object would keep all of it.
	pvc := types.NamespacedName{Namespace: strings.Clone(clusterNamespace), Name: strings.Clone(change.Object().GetName())}
	change.Index(func(obj *unstructured.Unstructured) {
		x.mu.Lock()
		defer x.mu.Unlock()
		places := x.places[pvc] &^ place
		if obj != nil && (place != asOriginal || !marks.IsMirror(obj)) {
			places |= place
		}
		x.set(pvc, places)
	})
}

func (x *PVCIndex) set(pvc types.NamespacedName, places pvcPlaces) {
	if x.places[pvc] = places; places == 0 {
		delete(x.places, pvc)
	}
	if places&(asOriginal|asCopy) == asOriginal {
		x.uncopied.Set(pvc, pvc.Namespace)
	} else {
		x.uncopied.Set(pvc)
	}
	if places&(asCopy|asSource) != 0 {
		x.byStem.Set(pvc, types.NamespacedName{Namespace: pvc.Namespace, Name: kinds.StemOf(pvc.Name)})
	} else {
		x.byStem.Set(pvc)
	}
}

// Uncopied returns the names of the originals that have no copy, in order.
func (x *PVCIndex) Uncopied(clusterNamespace string) []string {
	return sortedNames(x.uncopied.Members(clusterNamespace))
}

// InCluster returns the names of the copies and sources that have one of the stems, in order.
func (x *PVCIndex) InCluster(clusterNamespace string, stems []string) []string {
	var found []types.NamespacedName
	for _, stem := range stems {
		found = append(found, x.byStem.Members(types.NamespacedName{Namespace: clusterNamespace, Name: stem})...)
	}
	return sortedNames(found)
}

func sortedNames(pvcs []types.NamespacedName) (names []string) {
	for _, pvc := range pvcs {
		names = append(names, pvc.Name)
	}
	slices.Sort(names)
	return names
}
