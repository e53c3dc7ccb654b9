package informer

import (
	"context"
	"errors"
	"io"
	"math"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/program/schedule"
	"github.com/wsync-dev/wsync/syncer/internal/budget"
)

// This file does the work of client-go's reflector, which has three goroutines for
// each watch and decodes all pages of a list before it stores any.

const (
	// A server holds a whole page in memory, and has a minute to send it. So pages after the first aim at pageBytes.
	firstPage, smallestPage, largestPage = 100, 10, 500
	pageBytes                            = 16 << 20
	// A watch is asked to last between one and two times watchTime.
	watchTime = 5 * time.Minute
	// The pauses after failures are shorter than client-go's, as a tenant waits for
	// the recovery. They start again from firstRetry after calmTime without one.
	firstRetry = 200 * time.Millisecond
	lastRetry  = 6 * time.Second
	calmTime   = time.Minute
	// overBudgetRetry is longer, as each try reads as much as the budget holds.
	overBudgetRetry = 30 * time.Second
)

// Run fills the cache and keeps it current until ctx ends. Failures are reported
// through Health.
func (i *Informer) Run(ctx context.Context) {
	i.scheduler.Yield("start", i.name)
	defer i.closeAccounts()
	if i.source.Within == nil {
		i.feed(ctx)
	}
	for ctx.Err() == nil {
		i.feedWithin(ctx)
	}
}

// Start is Run on a goroutine of its own. stop returns once that has ended.
func (i *Informer) Start(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		i.Run(ctx)
	}()
	return func() {
		cancel()
		<-done
		i.scheduler.Yield("stop", i.name)
	}
}

func (i *Informer) feed(ctx context.Context) {
	var retries Backoff
	version := "" // from which a watch can go on, if any
	for ctx.Err() == nil {
		var err error
		if version == "" {
			version, err = i.list(ctx, func(int) error { return nil })
		} else {
			i.met.forgetOld()
			version, err = i.watch(ctx, version)
		}
		if err != nil {
			select {
			case <-ctx.Done():
			case <-time.After(retries.Next(i.scheduler, err)):
			}
			i.scheduler.Yield("wake", i.name)
		}
	}
}

// Backoff paces the tries to feed a cache. The zero value is ready.
type Backoff struct {
	pauses   wait.Backoff
	failedAt time.Time
}

// Next returns the pause after a failure, which is at least as long as the server has asked.
func (b *Backoff) Next(scheduler *schedule.Scheduler, cause error) time.Duration {
	if time.Since(b.failedAt) > calmTime {
		b.pauses = wait.Backoff{Duration: firstRetry, Factor: 2, Cap: lastRetry, Steps: math.MaxInt}
	}
	b.failedAt = time.Now()
	if errors.Is(cause, budget.ErrExceeded) {
		return overBudgetRetry
	}
	pause := b.pauses.Step()
	asked, _ := apierrors.SuggestsClientDelay(cause)
	return max(pause+scheduler.Jitter(pause/2), min(time.Duration(asked)*time.Second, watchTime))
}

func (i *Informer) options() metav1.ListOptions {
	options := metav1.ListOptions{LabelSelector: i.source.LabelSelector}
	if name := i.source.Ref.Name; name != "" {
		options.FieldSelector = kube.NameSelector(name)
	}
	return options
}

// list replaces the cache, and returns the version of what is in it now. accept is told the
// number of objects before the list is vouched for, and can refuse it.
func (i *Informer) list(ctx context.Context, accept func(objects int) error) (string, error) {
	version, err := i.listPages(ctx, firstPage, accept)
	if errors.Is(err, errPagesExpired) {
		version, err = i.listPages(ctx, 0, accept) // they may well take too long again
	}
	return version, err
}

var errPagesExpired = errors.New("the pages of a list took too long")

// listPages takes a limit of zero for a list in one piece.
func (i *Informer) listPages(ctx context.Context, limit int64, accept func(objects int) error) (string, error) {
	// No resourceVersion: never a lagging replica's cache, whose answer could roll copies back.
	options, listed := i.options(), i.beginListing()
	defer listed.refund()
	for options.Limit = limit; ; {
		page, err := i.client().Visit(ctx, i.source.Ref, options, func(obj *unstructured.Unstructured) error { return i.add(listed, obj) })
		switch {
		case apierrors.IsResourceExpired(err) && options.Continue != "":
			return "", errPagesExpired
		case err == nil && page.Continue != "":
			options.Continue, options.Limit = page.Continue, min(max(options.Limit*pageBytes/page.Bytes, smallestPage), largestPage)
		default:
			if err == nil {
				err = accept(listed.size())
			}
			if err := i.vouch(ctx, err); err != nil {
				return "", err
			}
			i.replace(listed)
			return page.ResourceVersion, nil
		}
	}
}

var errEndedEarly = errors.New("the watch has ended early")

// WatchTimeout returns how long a new watch is asked to last.
func WatchTimeout(scheduler *schedule.Scheduler) time.Duration {
	return (watchTime + scheduler.Jitter(watchTime)).Truncate(time.Second)
}

// watch follows the changes after a version until the watch ends. It returns the
// version from which to go on, or "" if that takes a list.
func (i *Informer) watch(ctx context.Context, version string) (string, error) {
	begun, timeout := time.Now(), WatchTimeout(i.scheduler)
	ctx, end := i.untilListNeeded(ctx)
	defer end()
	// The server should end the watch; the deadline is for one that has stalled.
	ctx, cancel := context.WithTimeout(ctx, timeout+kube.RequestTimeout)
	defer cancel()
	options := i.options()
	options.ResourceVersion, options.AllowWatchBookmarks, options.TimeoutSeconds = version, true, new(int64(timeout/time.Second))
	opening := time.AfterFunc(kube.RequestTimeout, cancel)
	stream, err := i.client().Watch(ctx, i.source.Ref, options)
	if err == nil {
		defer stream.Close()
	}
	if !opening.Stop() {
		err = context.DeadlineExceeded
	}
	if err = i.vouch(ctx, err); passing(err) && !i.source.Custom {
		return version, err
	} else if err != nil {
		return "", err
	}
	i.setErr(nil)
	reached, err := i.follow(stream, version)
	switch lasted := time.Since(begun); {
	case errors.Is(err, budget.ErrExceeded):
		return "", i.vouch(ctx, err)
	case i.source.Custom && lasted < timeout, reached == version && lasted < time.Second:
		return "", errors.Join(errEndedEarly, err)
	case apierrors.IsTooManyRequests(err):
		return reached, err
	case passing(err):
		return reached, nil
	}
	return "", err
}

// passing reports whether a failure says nothing against the version that the
// cache has. A watch that goes on from there still witnesses deletions.
func passing(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || utilnet.IsProbableEOF(err) || utilnet.IsTimeout(err) ||
		utilnet.IsConnectionRefused(err) || apierrors.IsTooManyRequests(err)
}

// follow stores a watch's events, and returns the last version and why it ended.
func (i *Informer) follow(stream *kube.Stream, version string) (string, error) {
	for {
		change, obj, err := stream.Next()
		if err != nil {
			return version, err
		}
		version = obj.GetResourceVersion()
		switch change {
		case watch.Added, watch.Modified:
			if err := i.update(obj); err != nil {
				return version, err
			}
		case watch.Deleted:
			i.remove(obj)
		}
	}
}

// vouch records the failure of a request, or of the check that follows it.
func (i *Informer) vouch(ctx context.Context, err error) error {
	if err == nil && i.source.Vouch != nil {
		err = i.source.Vouch(ctx)
	}
	if errors.Is(err, budget.ErrExceeded) {
		i.setErr(err)
	} else if err != nil && !errors.Is(err, context.Canceled) {
		i.setErr(i.source.Client.Explain(i.source.Side, err))
	}
	return err
}
