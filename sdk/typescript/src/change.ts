// The requests that `Client.propose` takes. Each only describes a change, and sends nothing.

import { checkOptions } from "./config.js";
import type { PatchOperation, WriteRequest } from "./documents.js";
import { stringify } from "./json.js";

export interface ChangeOptions {
  /** The revision that was read. The proposal cannot apply once the document has another. */
  ifRevision?: number;
}

function at(request: WriteRequest, options: ChangeOptions = {}): WriteRequest {
  checkOptions(options, ["ifRevision"]);
  const { ifRevision } = options;
  return ifRevision === undefined ? request : { ...request, if_match: `"${ifRevision}"` };
}

function withBody(method: string, path: string, type: string, value: unknown): WriteRequest {
  return { method, path, content_type: type, body: stringify(value) };
}

type Scalar = string | number | boolean;

export const change = {
  /** Creates or replaces a document. */
  put(path: string, value: unknown, options?: ChangeOptions): WriteRequest {
    return at(withBody("PUT", path, "application/json", value), options);
  },

  /** Applies a JSON Patch to a document. */
  patch(
    path: string,
    operations: readonly PatchOperation[],
    options?: ChangeOptions,
  ): WriteRequest {
    return at(withBody("PATCH", path, "application/json-patch+json", operations), options);
  },

  /** Applies a JSON merge patch to a document. */
  merge(path: string, changes: unknown, options?: ChangeOptions): WriteRequest {
    return at(withBody("PATCH", path, "application/merge-patch+json", changes), options);
  },

  /** Deletes a document. */
  delete(path: string, options?: ChangeOptions): WriteRequest {
    return at({ method: "DELETE", path }, options);
  },

  /** Changes one field of a Kubernetes object, such as configmap/shop/limits. */
  field(target: string, resource: string, pointer: string, from: Scalar, to: Scalar): WriteRequest {
    const request = change.patch(resource, [
      { op: "test", path: pointer, value: from },
      { op: "replace", path: pointer, value: to },
    ]);
    return { ...request, target };
  },
};
