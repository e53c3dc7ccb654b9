package informer

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestPrimedComesOnceAndAfterTheFirstList(t *testing.T) {
	list := func(i *Informer) {
		listed := table{}
		for _, name := range []string{"a", "b"} {
			listed.set("ns", name, i.entryOf(&unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"name": name}}}))
		}
		i.replace(listed)
	}
	for name, run := range map[string]func(i *Informer, subscribe func()){
		"before the list": func(i *Informer, subscribe func()) { subscribe(); list(i) },
		"after the list":  func(i *Informer, subscribe func()) { list(i); subscribe() },
		"while others are told of the list": func(i *Informer, subscribe func()) {
			defer i.Subscribe(Handler{Listing: func() func() { subscribe(); return func() {} }})()
			list(i)
		},
	} {
		t.Run("subscribed "+name, func(t *testing.T) {
			i := New(Source{})
			var heard []string
			run(i, func() {
				i.Subscribe(Handler{
					Object: func(Event) { heard = append(heard, "object") },
					Primed: func() { heard = append(heard, "primed") },
				})
			})
			list(i)
			if want := []string{"object", "object", "primed", "object", "object"}; !slices.Equal(heard, want) {
				t.Errorf("heard %v, want %v", heard, want)
			}
		})
	}
}
