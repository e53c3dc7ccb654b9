// Package chart embeds the Helm chart, which `wsync install` renders too.
package chart

import "embed"

// The CRD is copied from internal/crds, so that has to be current first.
//go:generate go generate ../../workspaces/v1alpha1
//go:generate go run ../../internal/clusters/chart/generate

// Files holds the chart.
//
//go:embed *.yaml *.json all:templates
var Files embed.FS
