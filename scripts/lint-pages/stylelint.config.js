export default {
  plugins: ["stylelint-browser-compat"],
  rules: { "plugin/browser-compat": true },
};
