package api

import (
	"cmp"
	"net/http"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// describeRoutes builds the OpenAPI document, with huma's schemas of the wire types.
func describeRoutes(routes []*route, version string) *huma.OpenAPI {
	schemas := huma.NewMapRegistry("#/components/schemas/", huma.DefaultSchemaNamer)
	schemas.RegisterTypeAlias(reflect.TypeFor[fence.Scopes](), reflect.TypeFor[[]string]())
	document := &huma.OpenAPI{
		OpenAPI: "3.1.0",
		Info: &huma.Info{Title: "Picket", Version: cmp.Or(version, "dev"),
			Description: "Fences paused and superseded workers at the receiver. Requests refuse unknown fields; replies may gain fields."},
		Components: &huma.Components{Schemas: schemas, SecuritySchemes: map[string]*huma.SecurityScheme{
			"token":       {Type: "http", Scheme: "bearer", Description: "A Picket token or an OIDC token"},
			"certificate": {Type: "mutualTLS"},
		}},
	}
	for _, r := range routes {
		if r.reply != nil {
			schemas.Schema(r.reply, true, "Empty")
		}
	}
	problem := schemas.Schema(reflect.TypeFor[wire.Problem](), true, "")
	loosenReplies(schemas)
	for _, r := range routes {
		op := &huma.Operation{
			OperationID: r.id, Method: r.method, Path: r.path, Summary: r.summary,
			Parameters: describeParameters(schemas, r), RequestBody: describeRequest(schemas, r),
			Responses: map[string]*huma.Response{
				"200":     describeReply(schemas, r),
				"default": {Description: "A refusal", Content: map[string]*huma.MediaType{problemJSON: {Schema: problem}}},
			},
		}
		if r.id == "document" {
			op.Responses["304"] = &huma.Response{Description: "If-None-Match names the revision"}
		}
		if !r.public {
			op.Security = []map[string][]string{{"token": {}}, {"certificate": {}}}
		}
		document.AddOperation(op)
	}
	return document
}

// loosenReplies lets the schemas so far gain fields, and says where an object can be null.
func loosenReplies(schemas huma.Registry) {
	for name, schema := range schemas.Map() {
		schema.AdditionalProperties = true
		for field := range schemas.TypeFromRef("#/components/schemas/" + name).Fields() {
			if tag := field.Tag.Get("json"); field.Type.Kind() == reflect.Pointer && !strings.Contains(tag, ",") {
				schema.Properties[tag] = &huma.Schema{AnyOf: []*huma.Schema{schema.Properties[tag], {Type: "null"}}}
			} else if field.Type == reflect.TypeFor[wire.Row]() {
				name, _, _ := strings.Cut(tag, ",")
				schema.Properties[name] = &huma.Schema{
					Type: huma.TypeObject, Nullable: true, Description: field.Tag.Get("doc"), AdditionalProperties: &huma.Schema{Type: huma.TypeString, Nullable: true},
				}
			}
		}
	}
}

func isDocumentWrite(r *route) bool { return r.path == documentPath && r.method != http.MethodGet }

func describeParameters(schemas huma.Registry, r *route) []*huma.Param {
	var params []*huma.Param
	text := func(in, name, description string) {
		params = append(params, &huma.Param{In: in, Name: name, Description: description, Required: in == "path", Schema: &huma.Schema{Type: huma.TypeString}})
	}
	if _, name, _ := splitPattern(r.path); takesRest(name) {
		text("path", name, "One or more segments, each percent-encoded by itself. The slashes between them are not encoded.")
	} else if name != "" {
		text("path", name, "")
	}
	if isDocumentWrite(r) {
		text("header", wire.HeaderGrant, "The grant, as acquire returned it")
		text("header", wire.HeaderFencingToken, "Under the rule highest, another lock service's token in place of a grant")
		text("header", wire.HeaderKey, "Names the write, so that repeating it changes nothing twice")
		text("header", "If-Match", "The ETag that the document must have")
		text("header", "If-None-Match", "* to create only")
	} else if r.path == documentPath {
		text("header", "If-Match", "The ETag that the document must have")
		text("header", "If-None-Match", "The ETag of a copy that the caller has")
	}
	if r.query != nil {
		for field := range r.query.Fields() {
			params = append(params, &huma.Param{
				In: "query", Name: field.Tag.Get("query"), Description: field.Tag.Get("doc"), Schema: huma.SchemaFromType(schemas, field.Type),
			})
		}
	}
	return params
}

func describeRequest(schemas huma.Registry, r *route) *huma.RequestBody {
	anything := &huma.MediaType{Schema: &huma.Schema{}}
	var content map[string]*huma.MediaType
	switch {
	case r.request != nil:
		content = map[string]*huma.MediaType{wire.JSON: {Schema: schemas.Schema(r.request, true, "")}}
	case r.method == http.MethodPut:
		content = map[string]*huma.MediaType{wire.JSON: anything}
	case r.method == http.MethodPatch:
		operations := &huma.Schema{Type: huma.TypeArray, Items: &huma.Schema{Type: huma.TypeObject}, MaxItems: new(wire.MaxPatchOps)}
		content = map[string]*huma.MediaType{wire.JSONPatch: {Schema: operations}, wire.MergePatch: anything}
	default:
		return nil
	}
	return &huma.RequestBody{Required: true, Content: content}
}

func describeReply(schemas huma.Registry, r *route) *huma.Response {
	reply := &huma.Response{Description: "OK"}
	if r.replyType != "" {
		reply.Content = map[string]*huma.MediaType{r.replyType: {}}
		return reply
	}
	reply.Content = map[string]*huma.MediaType{wire.JSON: {Schema: schemas.Schema(r.reply, true, "Empty")}}
	if r.path == documentPath && r.method != http.MethodDelete {
		reply.Headers = map[string]*huma.Param{"ETag": {Description: "The revision, in quotes", Schema: &huma.Schema{Type: huma.TypeString}}}
	}
	return reply
}
