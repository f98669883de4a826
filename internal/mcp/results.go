package mcp

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
)

// refusal is the content of a result with isError.
type refusal struct {
	Code           fence.Code `json:"code"`
	Stop           bool       `json:"stop"`
	Retryable      bool       `json:"retryable"`
	OutcomeUnknown bool       `json:"outcome_unknown,omitempty"`
	Next           string     `json:"next"`
	Detail         string     `json:"detail"`
}

const stopAdvice = "STOP this work. Do not retry, do not take the scope again to finish it, and do not make the change another way. " +
	"Tell the user what was and was not done; get_receipt shows whether an earlier write was applied."

func refuse(err error) refusal {
	code := cmp.Or(fence.CodeOf(err), fence.Unavailable)
	r := refusal{Code: code, Retryable: code.Retryable(), Detail: fence.DetailOf(err)}
	switch code {
	case fence.Invalid, fence.TooLarge, fence.NotFound, fence.KeyReused:
		r.Next = "Correct the call as detail says; the same call will fail again."
	case fence.PreconditionFailed:
		r.Next = "The document is not as you expected. Read it again before you decide what to write."
	case fence.ScopeBusy, fence.RateLimited, fence.Unavailable:
		r.Next = "Do as detail says, or try again later. If it goes on failing, tell the user."
	default: // also any code that is added later
		r.Stop, r.Next = true, stopAdvice
	}
	if e, ok := errors.AsType[*picket.Error](err); ok && e.OutcomeUnknown {
		doubt := "The call may have been recorded. Make no outside call on the strength of it; repeating it with the same arguments is safe."
		if e.Key != "" {
			doubt = fmt.Sprintf("The write may have been applied. Call get_receipt with path %q and key %q to find out. Never repeat it under another key.", e.Path, e.Key)
		}
		if r.OutcomeUnknown = true; !r.Stop {
			r.Next = doubt
		} else if e.Key != "" {
			r.Next += " " + doubt
		}
	}
	return r
}

// result gives a reply or a refusal both as structured content and as its JSON text.
func result(reply any, err error) (*sdk.CallToolResult, error) {
	if err != nil {
		reply = refuse(err)
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(reply); err != nil {
		return nil, err
	}
	content := &sdk.TextContent{Text: strings.TrimSpace(text.String())}
	return &sdk.CallToolResult{IsError: err != nil, StructuredContent: reply, Content: []sdk.Content{content}}, nil
}
