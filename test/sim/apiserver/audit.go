package apiserver

import (
	"errors"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/test/testbed/audit"
)

// audited does a write, and logs it.
func (s *Server) audited(w write, do func() (result, error)) (*Object, error) {
	done, err := do()
	s.log(w, done, err)
	return done.Object, err
}

// log leaves out what the testbed's audit policy does, but for Secrets: those here are all made up.
func (s *Server) log(w write, done result, err error) {
	controller := strings.HasPrefix(w.user.Name, "system:") && !w.user.IsAgent()
	if controller && w.Resource == Events {
		return
	}
	// Writes of one step are a nanosecond apart.
	if s.stamped = s.stamped.Add(1); time.Now().After(s.stamped) {
		s.stamped = time.Now()
	}
	event := audit.Event{
		Verb: w.verb, Group: Named(w.Resource).Group, Resource: w.Resource, Subresource: w.subresource, Namespace: w.Namespace, Name: w.Name,
		User: w.user.Name, UserAgent: w.user.UserAgent, Code: done.code, DryRun: w.dryRun, Received: s.stamped, Completed: s.stamped,
	}
	if err != nil {
		event.Code = int(statusOf(err).Code)
	}
	madeOrRemoved := (w.verb == "create" || w.verb == "delete") && (w.Resource == Pods || w.Resource == Claims || w.Resource == Jobs)
	if w.subresource != "token" && (!controller || madeOrRemoved) {
		if event.Request, _ = w.body.([]byte); event.Request == nil {
			event.Request = encode(w.body)
		}
		if err == nil && (w.subresource == "" || w.subresource == "status") {
			event.UID, event.Response = done.UID, done.forAudit()
		}
	}
	s.Audit = append(s.Audit, event)
	for _, auditor := range s.auditors {
		auditor(event)
	}
}

func (r result) forAudit() []byte {
	if r.asStatus || r.metadata()["managedFields"] == nil {
		return r.reply()
	}
	content, metadata := editable(r.Content)
	delete(metadata, "managedFields")
	return encode(content)
}

func (r result) reply() []byte {
	if !r.asStatus {
		return r.JSON()
	}
	return encode(fields.Map{"apiVersion": "v1", "kind": "Status", "status": metav1.StatusSuccess, "details": fields.Map{"name": r.Name, "uid": r.UID}})
}

func statusOf(err error) metav1.Status {
	status := metav1.Status{Status: metav1.StatusFailure, Code: http.StatusInternalServerError, Message: err.Error()}
	if known := apierrors.APIStatus(nil); errors.As(err, &known) {
		status = known.Status()
	}
	status.APIVersion, status.Kind = "v1", "Status"
	return status
}
