package apiserver

import (
	"cmp"
	"encoding/base64"
	"errors"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/wsync-dev/wsync/internal/kube/fields"
)

// issueToken answers a TokenRequest with a token that has the usual claims, and no signature.
func (s *Server) issueToken(w write, request fields.Map) (result, error) {
	account := s.Get(w.Key)
	if account == nil {
		return result{}, w.notFound()
	}
	claims := fields.Map{"serviceaccount": fields.Map{"uid": account.UID}}
	if ref := fields.Object(request, "spec", "boundObjectRef"); ref != nil {
		name, secrets := fields.String(ref, "name"), Named(Secrets).GroupResource()
		secret := s.Get(Key{Resource: Secrets, Namespace: w.Namespace, Name: name})
		if secret == nil {
			return result{}, apierrors.NewNotFound(secrets, name)
		}
		if uid := fields.String(ref, "uid"); uid != "" && uid != secret.UID {
			return result{}, apierrors.NewConflict(secrets, name, errors.New("the UID in the bound object reference does not match"))
		}
		claims["secret"] = fields.Map{"name": name, "uid": secret.UID}
	}
	now := time.Now()
	expires := now.Add(time.Duration(cmp.Or(fields.Int(request, "spec", "expirationSeconds"), 3600)) * time.Second)
	part := func(content fields.Map) string { return base64.RawURLEncoding.EncodeToString(encode(content)) + "." }
	token := part(fields.Map{"alg": "none"}) + part(fields.Map{
		"sub": "system:serviceaccount:" + w.Namespace + ":" + w.Name, "iat": now.Unix(), "exp": expires.Unix(),
		"kubernetes.io": claims,
	})
	reply := Merge(request, fields.Map{"status": fields.Map{"token": token, "expirationTimestamp": Timestamp(expires)}})
	return result{Object: &Object{Key: w.Key, Content: reply}, code: http.StatusCreated}, nil
}
