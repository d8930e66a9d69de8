// DOM helpers.

const getElement = (id) => document.getElementById(id);

// Stored text enters the page only as a text node, through this function or `textContent`.
function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function createSwatch(color) {
  return createElement("i", { className: "swatch", style: `background: ${color}` });
}
