package informer

import (
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestPrimedComesOnceAndAfterTheFirstList(t *testing.T) {
	list := func(i *Informer) {
		listed := i.beginListing()
		for _, name := range []string{"a", "b"} {
			metadata := map[string]any{"name": name, "resourceVersion": time.Now().String()}
			if err := i.add(listed, &unstructured.Unstructured{Object: map[string]any{"metadata": metadata}}); err != nil {
				t.Fatal(err)
			}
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
