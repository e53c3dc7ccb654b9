package prune

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/stored/marks"
)

// The labels by which a namespace sets its own limits.
const (
	labelPrefix = marks.Prefix + "prune-"
	keepLabel   = labelPrefix + "keep"
	maxAgeLabel = labelPrefix + "max-age"
)

// Limits say which finished runs of one kind stay in one namespace: those that
// are within both.
type Limits struct {
	Keep   Count
	MaxAge Age
}

// Count is a number of runs, or All. It is a flag's value.
type Count uint

// All is no limit on the number.
const All Count = math.MaxUint

// Set reads a number, or "all".
func (c *Count) Set(text string) error {
	if text == "all" {
		*c = All
		return nil
	}
	number, err := strconv.ParseUint(text, 10, 0)
	if err != nil {
		return errors.New(`it must be a number, or "all"`)
	}
	*c = Count(number)
	return nil
}

func (c Count) String() string {
	if c == All {
		return "all"
	}
	return strconv.FormatUint(uint64(c), 10)
}

// Type names the value in a command's help.
func (Count) Type() string { return "number" }

// Age is a time since a run ended. Zero is no limit. It is a flag's value.
type Age time.Duration

// Set reads a duration, a number of days such as 7d, or "none". It refuses 0,
// by which some mean no limit and others mean at once.
func (a *Age) Set(text string) error {
	if text == "none" {
		*a = 0
		return nil
	}
	age, err := time.ParseDuration(text)
	if number, ok := strings.CutSuffix(text, "d"); ok {
		var days uint64
		days, err = strconv.ParseUint(number, 10, 16) // more would overflow
		age = time.Duration(days) * 24 * time.Hour
	}
	if err != nil || age <= 0 {
		return errors.New(`it must be a time above zero, such as 90m, 36h or 7d, or "none"`)
	}
	*a = Age(age)
	return nil
}

func (a Age) String() string {
	if a == 0 {
		return "none"
	}
	return time.Duration(a).String()
}

// Type names the value in a command's help.
func (Age) Type() string { return "age" }

// overridden applies a namespace's labels. One that is misspelt is an error, as
// it may have been meant to keep more.
func (l Limits) overridden(labels map[string]string) (Limits, error) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		var err error
		switch {
		case key == keepLabel:
			err = l.Keep.Set(labels[key])
		case key == maxAgeLabel:
			err = l.MaxAge.Set(labels[key])
		case strings.HasPrefix(key, labelPrefix):
			err = fmt.Errorf("the pruner knows only %s and %s", keepLabel, maxAgeLabel)
		}
		if err != nil {
			return Limits{}, fmt.Errorf("its label %s=%s is not valid: %w", key, labels[key], err)
		}
	}
	return l, nil
}

// ReadLimits returns the limits of one namespace, or with no name of all. Those
// with a bad label are left out, and each is one of the problems.
func ReadLimits(ctx context.Context, client *kube.Client, name string, defaults Limits) (limits map[string]Limits, problems []error, err error) {
	namespaces, err := readNamespaces(ctx, client, name)
	if err != nil {
		return nil, nil, fmt.Errorf("reading the labels of namespaces: %w", client.Explain("workspace", err))
	}
	limits = map[string]Limits{}
	for _, namespace := range namespaces {
		own, err := defaults.overridden(namespace.GetLabels())
		if err != nil {
			problems = append(problems, fmt.Errorf("namespace %s is not pruned: %w", namespace.GetName(), err))
			continue
		}
		limits[namespace.GetName()] = own
	}
	return limits, problems, nil
}

func readNamespaces(ctx context.Context, client *kube.Client, name string) ([]unstructured.Unstructured, error) {
	ref := kube.Ref{Resource: kube.Namespaces, Name: name}
	if name != "" {
		// A Role can allow getting its own namespace, but not listing it.
		namespace, err := client.Get(ctx, ref)
		if err != nil {
			return nil, err
		}
		return []unstructured.Unstructured{*namespace}, nil
	}
	list, err := client.Metadata.List(ctx, ref, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}
