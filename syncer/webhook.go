package syncer

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/wsync-dev/wsync/internal/program/endpoints"
	"github.com/wsync-dev/wsync/syncer/internal/sharing"
)

// webhookOnlyVariable sets Options.WebhookOnly. The chart uses it, and no command or flag, so
// that a program with plugins and flags of its own runs those very plugins in the webhook's pods.
const webhookOnlyVariable = "WSYNC_WEBHOOK_ONLY"

// completeWebhook takes up that variable.
func (o *Options) completeWebhook() error {
	if o.WebhookOnly && !endpoints.IsOn(o.WebhookAddress) {
		return errors.New("serving only the webhook needs an address for it")
	}
	if text := os.Getenv(webhookOnlyVariable); text != "" {
		only, err := strconv.ParseBool(text)
		if err != nil {
			return fmt.Errorf("%s is %q; it must be true or false", webhookOnlyVariable, text)
		}
		// A program that leaves the webhook off then idles, and so holds up no rollout of the chart.
		o.WebhookOnly = o.WebhookOnly || only
	}
	return nil
}

// component names the process in its log and its metrics.
func (o *Options) component() string {
	if o.WebhookOnly {
		return "webhook"
	}
	return "agent"
}

// noShare is the share of a replica that serves only the webhook: no binding, and never the lead.
func noShare(ctx context.Context, _ sharing.Work) { <-ctx.Done() }
