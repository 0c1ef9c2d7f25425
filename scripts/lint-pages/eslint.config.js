import compat from "eslint-plugin-compat";
import esx from "eslint-plugin-es-x";
import globals from "globals";

export default [
  // Browser APIs are checked against the BROWSERSLIST that the Makefile sets.
  compat.configs["flat/recommended"],
  // Chromium 103 has all of ES2022, and of later editions only findLast and findLastIndex.
  esx.configs["flat/restrict-to-es2022"],
  {
    languageOptions: { ecmaVersion: 2022, globals: globals.browser },
    // Without this, a method is only checked where the type of its object is plain to see.
    settings: { "es-x": { aggressive: true } },
    rules: {
      "no-undef": "error",
      "no-unused-vars": ["error", { ignoreRestSiblings: true }],
      "no-unused-private-class-members": "error",
      "es-x/no-array-prototype-findlast-findlastindex": "off",
      // An iterator's map, filter and so on cannot be told from an array's.
      ...Object.fromEntries(
        ["every", "filter", "find", "flatmap", "foreach", "map", "reduce", "some"].map((name) => [
          `es-x/no-iterator-prototype-${name}`,
          ["error", { aggressive: false }],
        ]),
      ),
    },
  },
];
