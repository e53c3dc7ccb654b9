package apiserver

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"time"

	"github.com/wsync-dev/wsync/internal/kube/fields"
)

// issueToken answers a TokenRequest with a token that has the usual claims, and no signature.
func (s *Server) issueToken(w write, request fields.Map) (result, error) {
	account := s.Get(w.Key)
	if account == nil {
		return result{}, w.notFound()
	}
	now := time.Now()
	expires := now.Add(time.Duration(cmp.Or(fields.Int(request, "spec", "expirationSeconds"), 3600)) * time.Second)
	part := func(content fields.Map) string { return base64.RawURLEncoding.EncodeToString(encode(content)) + "." }
	token := part(fields.Map{"alg": "none"}) + part(fields.Map{
		"sub": "system:serviceaccount:" + w.Namespace + ":" + w.Name, "iat": now.Unix(), "exp": expires.Unix(),
		"kubernetes.io": fields.Map{"serviceaccount": fields.Map{"uid": account.UID}},
	})
	reply := Merge(request, fields.Map{"status": fields.Map{"token": token, "expirationTimestamp": Timestamp(expires)}})
	return result{Object: &Object{Key: w.Key, Content: reply}, code: http.StatusCreated}, nil
}
