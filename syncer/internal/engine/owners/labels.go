package owners

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// This file traces what has no owner to follow. It finds only what is cached, so a caller
// that acts on finding nothing must ask for [view.ToDisownSource] too.

// traceOrphan goes by the marks that obj has inherited. Once its copy has gone, obj must have a
// mirror too, as the first release's webhook gave anybody's pod these labels without saying so.
func traceOrphan(p *reconcile.Pass, key report.Key, obj *unstructured.Unstructured) Origin {
	origin := traceLabels(p, key, obj)
	fromTemplate := marks.Label(obj, marks.Workspace) == p.Binding.Name && marks.Label(obj, marks.OwnerKind) != obj.GetKind() &&
		marks.Annotation(obj, marks.Admitted) == ""
	origin.Tenant = origin.Tenant || marks.Annotation(obj, marks.Original) != "" || fromTemplate && cachedMirror(p.Reader, key, obj) != nil
	return origin
}

// traceLabels goes by the labels that name the copy whose template a pod was made from. An
// older pod is of an earlier object of that name, which may have been anybody's.
func traceLabels(p *reconcile.Pass, key report.Key, obj *unstructured.Unstructured) Origin {
	if marks.Label(obj, marks.Workspace) != p.Binding.Name {
		return Origin{}
	}
	for _, res := range p.Resources() {
		if marks.Label(obj, marks.OwnerKind) != res.Cluster.Kind || res.Name == key.Resource {
			continue
		}
		pair, _ := p.Pair(res, p.KeyOf(res.Name, key.Namespace, marks.Label(obj, marks.OwnerName)))
		if pair.Copy != nil && !obj.GetCreationTimestamp().Time.Before(pair.Copy.GetCreationTimestamp().Time) {
			return Origin{Tenant: true, Copy: pair.Copy.GetUID(), Original: pair.Original}
		}
	}
	return Origin{}
}

func cachedOriginal(r *view.Reader, key report.Key) *unstructured.Unstructured {
	res, _ := r.Resource(key.Resource)
	if res == nil {
		return nil
	}
	pair, _ := r.Pair(res, key)
	return pair.Original
}

func cachedMirror(r *view.Reader, key report.Key, source *unstructured.Unstructured) *unstructured.Unstructured {
	res, _ := r.Resource(key.Resource)
	if res == nil {
		return nil
	}
	mirror, _ := r.MirrorOf(res, key, source)
	return mirror
}
