import { signIn, tokenForClient } from "../api";
import { type Child, fill, form, h } from "../dom";
import { failure, note } from "../widgets";

export function signInPage(start: () => void): Child {
  const secret = h("input", {
    type: "password",
    required: true,
    autofocus: true,
    autocomplete: "off",
  });
  const client = h("input", { autocomplete: "off" });
  const outcome = h("div");
  const submit = async () => {
    const [id, text] = [client.value.trim(), secret.value.trim()];
    try {
      await signIn(id ? await tokenForClient(id, text) : text);
      start();
    } catch (error) {
      fill(outcome, failure(error));
    }
  };
  return form(
    "sign-in card",
    submit,
    h("h1", { class: "brand" }, h("img", { src: "icon.svg", alt: "" }), "Tarn"),
    h("label", {}, "Token or client secret", secret),
    h("label", {}, "Client id, if it is a secret", client),
    h("button", { class: "primary" }, "Sign in"),
    outcome,
    note("The first token is in ", h("code", {}, "admin.token"), " in the server's home folder."),
  );
}
