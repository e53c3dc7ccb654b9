package main

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/wsync-dev/wsync/internal/rules/builtin"
)

func TestTheTableIsCurrent(t *testing.T) {
	if got, err := os.ReadFile("../kinds.txt"); err != nil || !bytes.Equal(got, table()) {
		t.Errorf("kinds.txt is out of date (%v); run `make generate`", err)
	}
}

func TestEveryKindIsKnownAndEachStableOneHasItsType(t *testing.T) {
	for _, kind := range storable() {
		if !builtin.Has(kind) || !builtin.HasGroup(kind.Group) || !builtin.HasLike(kind.GroupKind()) {
			t.Errorf("%s is unknown", kind)
		}
		stable := !strings.Contains(kind.Version, "alpha") && !strings.Contains(kind.Version, "beta")
		if typed := builtin.New(kind); (typed != nil) != stable {
			t.Errorf("%s has the type %T", kind, typed)
		}
	}
}
