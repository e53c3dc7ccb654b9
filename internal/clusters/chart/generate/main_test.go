package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func TestTheChartIsCurrent(t *testing.T) {
	files, err := derived()
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range files {
		if got, err := os.ReadFile(filepath.Join("../../../../contrib/chart", name)); err != nil || !bytes.Equal(got, want) {
			t.Errorf("the chart's %s is out of date (%v); run `make generate`", name, err)
		}
	}
}
