package copies

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube/events"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// tellOfWarnings gives the original those of the plugins, ahead of the write that notes them
// on the copy. So a crash loses none, and at rest none is repeated.
func (o *object) tellOfWarnings(ctx context.Context, body *unstructured.Unstructured) {
	warnings := marks.Annotation(body, marks.Warnings)
	if warnings == "" || o.Paired() && warnings == marks.Annotation(o.Copy, marks.Warnings) {
		return
	}
	o.pass.Warn(ctx, o.Original, events.Limited, report.Shorten(warnings))
}
