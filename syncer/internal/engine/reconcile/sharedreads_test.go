package reconcile

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/syncer/internal/traffic"
)

var (
	settings  = query{ref: kube.Ref{Resource: kube.ConfigMaps, Namespace: "shop", Name: "settings"}}
	allInShop = query{ref: kube.Ref{Resource: kube.ConfigMaps, Namespace: "shop"}, isList: true}
)

// slowWorkspace numbers the requests as they arrive, and holds each until the test answers it.
// The answer has that number as its resourceVersion, so an asker can tell which request it has shared.
type slowWorkspace struct {
	t      *testing.T
	client *kube.Client
	reads  sharedReads

	mu       sync.Mutex
	requests []chan int
	// got has a request's number, or "failed", for each asker that has returned.
	got []string
}

func withSlowWorkspace(t *testing.T, test func(context.Context, *slowWorkspace)) {
	synctest.Test(t, func(t *testing.T) {
		w := &slowWorkspace{t: t}
		var err error
		if w.client, err = kube.New(&rest.Config{Host: "https://workspace", Transport: w}); err != nil {
			t.Fatal(err)
		}
		test(t.Context(), w)
		if left := w.reads.newest.Len(); left > 0 {
			t.Errorf("%d reads are still kept", left)
		}
	})
}

func (w *slowWorkspace) RoundTrip(request *http.Request) (*http.Response, error) {
	code := make(chan int)
	w.mu.Lock()
	w.requests = append(w.requests, code)
	number := len(w.requests)
	w.mu.Unlock()
	select {
	case <-request.Context().Done():
		return nil, request.Context().Err()
	case status := <-code:
		response := httptest.NewRecorder()
		response.Header().Set("Content-Type", "application/json")
		response.WriteHeader(status)
		// One object is read by a list, too.
		fmt.Fprintf(response, `{"kind":"ConfigMapList","metadata":{"resourceVersion":"%[1]d"},"items":[{"metadata":{"name":"settings","resourceVersion":"%[1]d"}}]}`, number)
		return response.Result(), nil
	}
}

func (w *slowWorkspace) ask(ctx context.Context, q query, askers int) {
	for range askers {
		go func() {
			a := w.reads.get(ctx, w.client, q)
			w.mu.Lock()
			defer w.mu.Unlock()
			switch {
			case a.err != nil:
				w.got = append(w.got, "failed")
			case q.isList:
				w.got = append(w.got, a.items[0].GetResourceVersion())
			default:
				w.got = append(w.got, a.object.GetResourceVersion())
			}
		}()
		synctest.Wait()
	}
}

func (w *slowWorkspace) expectRequests(want int) {
	w.t.Helper()
	synctest.Wait()
	if len(w.requests) != want {
		w.t.Fatalf("%d requests have been sent, want %d", len(w.requests), want)
	}
}

// expectReturns checks what the askers have got since the last call.
func (w *slowWorkspace) expectReturns(want ...string) {
	w.t.Helper()
	synctest.Wait()
	if !slices.Equal(w.got, want) {
		w.t.Fatalf("the askers got %q, want %q", w.got, want)
	}
	w.got = nil
}

func (w *slowWorkspace) answer(number, code int) { w.requests[number-1] <- code }

func TestAskersShareTheNextRequestAndNeverOneThatIsSent(t *testing.T) {
	for name, q := range map[string]query{"an object": settings, "a list": allInShop} {
		t.Run(name, func(t *testing.T) {
			withSlowWorkspace(t, func(ctx context.Context, w *slowWorkspace) {
				w.ask(ctx, q, 4)
				w.expectRequests(1)
				w.answer(1, http.StatusOK)
				w.expectReturns("1")
				w.expectRequests(2)
				w.ask(ctx, q, 1)
				w.expectRequests(2)
				w.answer(2, http.StatusOK)
				w.expectReturns("2", "2", "2")
				w.answer(3, http.StatusOK)
				w.expectReturns("3")
			})
		})
	}
}

func TestAStalledRequestDelaysTheNextOnlyBriefly(t *testing.T) {
	withSlowWorkspace(t, func(ctx context.Context, w *slowWorkspace) {
		w.ask(ctx, settings, 3)
		time.Sleep(longestReadDelay)
		w.expectRequests(2)
		w.answer(2, http.StatusOK)
		w.expectReturns("2", "2")
		w.answer(1, http.StatusOK)
		w.expectReturns("1")
	})
}

func TestAFailureGoesOnlyToThoseWhoShareTheRequest(t *testing.T) {
	withSlowWorkspace(t, func(ctx context.Context, w *slowWorkspace) {
		w.ask(ctx, settings, 3)
		w.answer(1, http.StatusOK)
		w.expectReturns("1")
		w.ask(ctx, settings, 2)
		w.answer(2, http.StatusInternalServerError)
		w.expectReturns("failed", "failed")
		w.answer(3, http.StatusOK)
		w.expectReturns("3", "3")
	})
}

func TestOtherQueriesAndTheBacklogShareNothingWithLiveWork(t *testing.T) {
	withSlowWorkspace(t, func(ctx context.Context, w *slowWorkspace) {
		ctx, cancel := context.WithCancel(ctx)
		live, backlog := new(traffic.Queue).Contexts(ctx)
		w.ask(backlog, settings, 3)
		w.ask(live, settings, 1)
		w.ask(live, allInShop, 1)
		w.expectRequests(3)
		w.answer(2, http.StatusOK)
		w.expectReturns("2")
		cancel()
		w.expectReturns("failed", "failed", "failed", "failed")
	})
}
