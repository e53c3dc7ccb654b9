// Command generate writes kinds.txt from client-go's scheme.
package main

import (
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

func main() {
	if err := os.WriteFile("kinds.txt", table(), 0o644); err != nil {
		log.Fatal(err)
	}
}

// storable returns the kinds that a manifest can have, which leaves out options and events.
func storable() (kinds []schema.GroupVersionKind) {
	for kind, typ := range scheme.Scheme.AllKnownTypes() {
		if kind.Version != runtime.APIVersionInternal && strings.HasPrefix(typ.PkgPath(), "k8s.io/api/") {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

func table() (text []byte) {
	byVersion := map[string][]string{}
	for _, kind := range storable() {
		version := kind.GroupVersion().String()
		byVersion[version] = append(byVersion[version], kind.Kind)
	}
	for _, version := range slices.Sorted(maps.Keys(byVersion)) {
		slices.Sort(byVersion[version])
		text = fmt.Appendln(text, version, strings.Join(byVersion[version], " "))
	}
	return text
}
